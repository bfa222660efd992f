"""Where a program's time goes: its ops, compiled calls and kernels, as tables and as a trace."""

from paddle.profiler import profiler as profiler, utils as utils
from paddle.profiler._events import TracerEventType as TracerEventType
from paddle.profiler.profiler import (
    Profiler,
    ProfilerState,
    ProfilerTarget,
    export_chrome_tracing,
    export_protobuf,
    make_scheduler,
)
from paddle.profiler.profiler_statistic import SortedKeys, SummaryView
from paddle.profiler.utils import RecordEvent, load_profiler_result

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "SummaryView",
    "export_chrome_tracing",
    "export_protobuf",
    "load_profiler_result",
    "make_scheduler",
]

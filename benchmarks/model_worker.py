"""One contender's process for whole models. It speaks as worker.py does."""

import importlib
import re
import sys
import time
from pathlib import Path

import model_cases
import numpy as np
from worker import Timer, serve


def resident(field: str) -> int:
    """Bytes of this process's memory: "VmRSS" now, or "VmHWM" at its peak."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class ModelWorker(Timer):
    def __init__(self, framework: str, mode: str) -> None:
        self._framework, self._mode = importlib.import_module(f"models_with_{framework}"), mode
        self._after_import = resident("VmRSS")

    def load(self, task: str, model: str, folder: str, batch: int) -> None:
        arrays = model_cases.inputs(model, folder, batch)
        self._call = getattr(self._framework, task)(model, folder, arrays, self._mode)

    def run(self, calls: int, path: str) -> float:
        """Saves the results of so many calls, if there is a path. Gives the seconds they took."""
        start = time.perf_counter()
        results = [result for _ in range(calls) for result in self._call()]
        seconds = time.perf_counter() - start
        if path:
            np.savez(path, *(result.numpy() for result in results))
        return seconds

    def memory(self) -> tuple[int, int]:
        """The peak, and its growth since the imports."""
        peak = resident("VmHWM")
        return peak, peak - self._after_import


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    serve(ModelWorker)

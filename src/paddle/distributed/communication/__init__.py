"""Groups of ranks, and what they exchange."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from paddle.distributed.communication import stream as stream

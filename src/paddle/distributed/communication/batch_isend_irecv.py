"""`batch_isend_irecv`, under the path that libraries import it from."""

import contextlib
from collections.abc import Iterator

from paddle.distributed.communication._messages import (
    P2POp as P2POp,
    batch_isend_irecv as batch_isend_irecv,
)
from paddle.distributed.communication._tasks import Task
from paddle.distributed.communication.group import Group


@contextlib.contextmanager
def _coalescing_manager(group: Group | None, tasks: list[Task] | None = None) -> Iterator[None]:
    """For a block of `isend` and `irecv`, which never wait for each other in any case."""
    yield

"""`reduce`, under the path that libraries import it from."""

from paddle.distributed.communication._collectives import ReduceOp as ReduceOp, reduce as reduce


def _get_reduce_op(reduce_op: int, func_name: str = "") -> ReduceOp:
    return ReduceOp(reduce_op)

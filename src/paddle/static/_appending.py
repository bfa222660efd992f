"""The steps by which a call becomes an op of the default program."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.base import dtypes
from oarlock.base.errors import OarlockError
from oarlock.base.sites import user_site
from oarlock.base.state import state
from paddle._core.blame import blamed
from paddle._core.dtype import to_engine
from paddle._core.handle import Handle
from paddle.static._inference import Signature, infer
from paddle.static._operations import Operation, Use, mapped
from paddle.static._program import default_main_program
from paddle.static._variables import Declaration, declaration_of, fits

Read = dict[int, Declaration]


def put_off(arguments: Any) -> tuple[Any, Read]:
    """`arguments` with a `Use` for each variable, and the declarations of those variables."""
    program = default_main_program()
    read: Read = {}

    def refer(item: Any) -> Any:
        if declaration_of(item) is None:
            return item._impl if isinstance(item, Handle) else item
        declared = program.own(item)
        if not program.current_block().is_inside(declared.block):
            raise ValueError(
                f"The variable {declared.name!r} was made in a branch or a loop, and is used "
                "outside it. Return it from the branch, or make it a loop variable."
            )
        read[declared.key] = declared
        return Use(declared.key)

    return mapped(arguments, refer), read


def infer_call(
    name: str, function: Callable[..., Any], arguments: list[Any], read: Read
) -> Signature:
    try:
        return infer(name, function, arguments, read)
    except OarlockError as error:
        blamed(error, name)
        raise


def new_results(name: str, signature: Signature) -> list[Declaration]:
    block, results = default_main_program().current_block(), []
    for shape, dtype in zip(signature.shapes, signature.dtypes, strict=True):
        results.append(block.declare(None, shape, dtype))
        block.rename(results[-1], f"{name}.{results[-1].name}")
    return results


def retyped(variables: Sequence[Any], signature: Signature) -> list[Declaration | None]:
    """Variables that exist already, as the results of an op. None drops a result."""
    program = default_main_program()
    results = [None if variable is None else program.own(variable) for variable in variables]
    for declared, shape, dtype in zip(results, signature.shapes, signature.dtypes, strict=True):
        if declared and (declared.shape, declared.dtype) != (shape, dtype):
            is_vaguer = declared.dtype == dtype and fits(declared.shape, shape)
            if not (is_vaguer and declared.persistable):
                declared.set_type(shape, dtype)
    return results


def append(
    name: str,
    function: Callable[..., Any],
    arguments: list[Any],
    read: Read,
    signature: Signature,
    results: Sequence[Declaration | None],
    **fields: Any,
) -> Operation:
    """Add the op. A result that is None is dropped."""
    program = default_main_program()
    pairs = zip(results, signature.differentiable, strict=True)
    flowing = [declared for declared, flows in pairs if declared and flows]
    flowing += [read[key] for key in signature.writes if read[key].dtype in dtypes.INEXACT]
    flowing *= state.grad_enabled
    needs_gradient = any(declared.tensor.requires_grad for declared in read.values())
    for declared in filter(None, results):
        if declared.stops is None:
            declared.tensor.requires_grad = False
    for declared in flowing:
        if declared.stops is None and needs_gradient:
            declared.tensor.requires_grad = True
    op = Operation(
        type=name,
        function=function,
        arguments=arguments,
        reads=tuple(read),
        writes=frozenset(signature.writes),
        results=tuple(declared and declared.key for declared in results),  # type: ignore[misc]
        differentiable=frozenset(declared.key for declared in flowing),
        role=program.role,
        grad_enabled=state.grad_enabled,
        amp=state.amp,
        default_dtype=to_engine(None),
        site=user_site(),
        has_effect=signature.has_effect,
        **fields,
    )
    program.current_block().ops.append(op)
    program.changed()
    return op

"""What rewritten code calls. On Python's values each function does just what Python does."""

from __future__ import annotations

import contextvars
import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from oarlock.base import dtypes
from oarlock.base.dims import Symbolic, product
from oarlock.base.dtypes import DType
from oarlock.base.errors import OarlockError, TraceError
from oarlock.base.state import state
from oarlock.trace.flow import is_recorded
from paddle._core.handle import Handle
from paddle._core.static_mode import is_exporting
from paddle._tracing import joining
from paddle._tracing.joining import GOING, UNUSED, Conflict, Values
from paddle._tracing.numbers import KINDS, Number, as_number, comparable, truth
from paddle.jit._rewriting.effects import Snapshot, contents, effect_error
from paddle.jit._rewriting.syntax import RESULT, RETURNED

Block = Callable[[], Any]

#: When a tensor may end a loop over a `range`, a rest this short is unrolled, so that the counter
#: stays an int that can index a list. A longer one becomes a loop of the graph.
MAX_UNROLLED_RANGE = 32
#: The most items of any other iterable that are unrolled once a tensor may have ended the loop.
MAX_UNROLLED_ITEMS = 256

_UNDER_A_TENSOR = (
    "in a branch or a loop that depends on a tensor. Every path is traced, whatever the tensor "
    "holds, and a graph cannot raise on one of them."
)
_VALUE = object()
#: Gives the rewritten form of whatever is called. `functions` sets it.
callee: Callable[[Any], Any]


@dataclass
class Call:
    """The call that is being traced."""

    #: The names of the variables that outlive the call, by their cells' ids.
    lasting_variables: dict[int, str]
    #: An error from under a tensor's condition. Catching it does not make the trace right.
    failure: BaseException | None = None


present_call = contextvars.ContextVar[Call | None]("present_call", default=None)


def read(value: Any, name: str) -> Any:
    if type(value) is Conflict:
        with _tracing():
            raise value.error("The return value" if name == RESULT else f"The variable {name!r}")
    return value


def bind(reader: Any, value: Any) -> Any:
    """Assign the variable that the lambda `reader` reads."""
    if reader.__closure__:
        reader.__closure__[0].cell_contents = value
    else:
        reader.__globals__[reader.__code__.co_names[0]] = value
    return value


@contextmanager
def _tracing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failure = error
        if not isinstance(error, OarlockError):
            failure = TraceError(f"{error!r} was raised {_UNDER_A_TENSOR}")
            failure.__cause__ = error
        elif not (isinstance(error, TraceError) or hasattr(error, "__notes__")):
            error.add_note(f"This was raised {_UNDER_A_TENSOR}")
        if call := present_call.get():
            call.failure = failure
        raise failure  # noqa: B904


def _run(block: Block, snapshot: Snapshot) -> Values:
    """What `block` returns and the variables that it assigns, which are then put back."""
    call = present_call.get()
    lasting = call.lasting_variables if call else {}
    try:
        value = block()
        changed = snapshot.changed_variables()
    finally:
        snapshot.assign(snapshot.before)
    snapshot.require_no_other_change()
    for key in changed.keys() & lasting.keys():
        raise effect_error(f"The variable {lasting[key]!r}, which outlives the call, is assigned")
    return {_VALUE: value, **changed}


def _branch(condition: Number, then: Block, otherwise: Block, own: Any = None) -> Any:
    """Trace both blocks. The lambda `own` reads the variables that a return leaves unused."""
    cells = dict(zip(own.__code__.co_freevars, own.__closure__, strict=True)) if own else {}
    returned = cells.pop(RETURNED, None)
    cells.pop(RESULT, None)
    snapshot = Snapshot([then, otherwise])

    def side(block: Block) -> Values:
        values = _run(block, snapshot)
        if returned is not None and values.get(id(returned), contents(returned)) is True:
            values |= {id(cell): UNUSED for cell in cells.values()}
        return values

    with _tracing():
        sides = functools.partial(side, then), functools.partial(side, otherwise)
        values = joining.branch(condition, *sides, snapshot.before.get)
        snapshot.assign({key: value for key, value in values.items() if value is not UNUSED})
        if type(values[_VALUE]) is Conflict:
            raise values[_VALUE].error("The value of this expression")
    return values[_VALUE]


def _loop(going: Any, step: Block) -> None:
    """Trace a loop whose `step` returns whether to go on."""
    snapshot = Snapshot([step])

    def traced(values: Values) -> Values:
        snapshot.assign(values)
        changed = _run(step, snapshot)
        unchanged = {key: snapshot.before[key] for key in values if key is not GOING}
        return {GOING: changed.pop(_VALUE), **unchanged, **changed}

    with _tracing():
        snapshot.assign(joining.loop({GOING: going}, traced, snapshot.before.get))


def if_(condition: Any, then: Block, otherwise: Block, own: Any = None) -> Any:
    if type(condition) is Number:
        return _branch(condition, then, otherwise, own)
    return then() if condition else otherwise()


def not_(condition: Any) -> Any:
    return condition ^ True


def _short_circuit(stops_at: bool, first: Block, *rest: Block) -> Any:
    for number, following in enumerate(rest):
        value = first()
        holds = truth(value)
        if type(holds) is Number:
            is_flag = type(value) is Number and value._impl.dtype == dtypes.bool_
            kept = functools.partial(read, stops_at if is_flag else value, "")
            others = functools.partial(_short_circuit, stops_at, *rest[number:])
            return _branch(holds, *((kept, others) if stops_at else (others, kept)))
        if holds is stops_at:
            return value
        first = following
    return first()


and_ = functools.partial(_short_circuit, False)
or_ = functools.partial(_short_circuit, True)


def compared(test: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """One comparison. The graph makes it if that takes a size which data decides."""
    try:
        return test(left, right)
    except TraceError:
        if Symbolic not in (type(left), type(right)):
            raise
    return test(comparable(left), comparable(right))


def compare(left: Any, test: Callable[[Any, Any], Any], operand: Block, *rest: Any) -> Any:
    """A chain of comparisons."""
    right = operand()
    if not rest:
        return test(left, right)
    return and_(lambda: test(left, right), lambda: compare(right, *rest))


def _known(value: Any) -> Any:
    """A tensor of one element as a Python number, if constants and sizes alone decide it."""
    array = state.trace.known_elements(value._impl) if isinstance(value, Handle) else None
    return value if array is None else array.item()


def conversion(plain: Callable[..., Any], dtype: DType | None = None) -> Callable[..., Any]:
    """`plain`, such as `float`, but giving a `Number` where only the graph knows the value."""

    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs or not (isinstance(args[0], Handle) and is_recorded()):
            return plain(*args, **kwargs)
        impl = args[0]._impl
        is_real_number = impl.dtype not in dtypes.COMPLEX and product(impl.shape) == 1
        if not is_real_number or _known(args[0]) is not args[0]:
            return plain(*args)
        own = KINDS[(impl.dtype != dtypes.bool_) + (impl.dtype in dtypes.FLOATS)]
        return as_number(args[0], own if dtype is None else dtype)

    return convert


def while_(test: Block, body: Block, grows: bool) -> None:
    """`grows` says that the body may lengthen a list, so it is unrolled wherever it can be."""

    def step() -> Any:
        body()
        return test()

    going = test()
    while (going := _known(going) if grows else going) is True:
        body()
        going = test()
    if going is not False:
        _loop(going, step)


class _Range(NamedTuple):
    start: Any
    stop: Any
    step: Any


def range_of(function: Any) -> Any:
    """What to call for `range` at the head of a `for` loop."""
    return _range if function is range else function


def _range(*bounds: Any) -> range | _Range:
    # A file cannot be traced again for another size, so there a size is like a tensor.
    bounds = tuple(
        as_number(x, dtypes.int64) if type(x) is Symbolic and is_exporting() else x for x in bounds
    )
    if not (1 <= len(bounds) <= 3 and any(isinstance(x, Handle) for x in bounds) and is_recorded()):
        return range(*bounds)
    numbers = list(map(_integer, bounds))
    start, stop, step = [*([0] if len(numbers) == 1 else []), *numbers, 1][:3]
    if type(step) is int and step == 0:
        raise ValueError("range() arg 3 must not be zero")
    return _Range(start, stop, step)


def _integer(bound: Any) -> Any:
    if not isinstance(bound, Handle):
        return operator.index(bound)
    impl = bound._impl
    if impl.dtype not in dtypes.BITS or any(size != 1 for size in impl.shape):
        raise TypeError(f"range() needs one integer, but got a {impl.type} tensor.")
    return as_number(bound, dtypes.int64)


def for_(
    items: Any, is_temporary: bool, going: Block, body: Callable[[Any], None], grows: bool
) -> None:
    """`is_temporary` says that nothing else can go on with `items` after the loop."""
    if type(items) is _Range and grows:
        bounds = list(map(_known, items))
        items = items if any(isinstance(x, Handle) for x in bounds) else range(*bounds)
    if type(items) is _Range:
        return _count(items, going, body)
    holds: Any = True
    unrolled = 0
    for item in items:
        if holds is True:
            body(item)
        else:
            if type(items) is range and items[items.index(item) + MAX_UNROLLED_RANGE :]:
                return _count(_Range(item, items.stop, items.step), going, body)
            unrolled += 1
            if unrolled > MAX_UNROLLED_ITEMS or (isinstance(items, Iterator) and not is_temporary):
                with _tracing():
                    raise TraceError(
                        "A tensor decides when this loop ends, so it must run over a range, or "
                        f"over a collection of at most {MAX_UNROLLED_ITEMS} items. Use a while "
                        "loop, or full_graph=False."
                    )
            _branch(holds, functools.partial(body, item), lambda: None)
        if (holds := going()) is False:
            break
    return None


def _count(bounds: _Range, going: Block, body: Callable[[Any], None]) -> None:
    position, stop, stride = bounds
    # Dividing also raises for a stride of zero, which would never end.
    left = -((position - stop) // stride)

    def test() -> Any:
        return and_(going, lambda: truth(left > 0))

    def step() -> Any:
        nonlocal position, left
        body(position)
        position, left = position + stride, left - 1
        return test()

    _loop(test(), step)

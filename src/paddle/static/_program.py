"""Programs and their blocks: lists of ops on named variables."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.trace.regions import MAX_NESTING
from paddle._core import names, static_mode
from paddle._core.dtype import DTypeLike, VarType, to_engine
from paddle.static._for_test import in_test_form
from paddle.static._operations import Operation, Role, Use, mapped
from paddle.static._scope import Scope, ScopeTensor, global_scope, store
from paddle.static._variables import Declaration, declaration_of


class Block:
    """Ops in order, and the variables that they define. A branch or a loop's body is a block."""

    def __init__(self, program: Program, idx: int, parent_idx: int) -> None:
        self.program, self.idx, self.parent_idx = program, idx, parent_idx
        self.ops: list[Operation] = []
        #: The variables that an inner block gives to the op that runs it.
        self._results: tuple[int, ...] = ()
        #: A later variable hides an earlier one of its name.
        self._by_name: dict[str, Declaration] = {}

    def declare(
        self, name: str | None, shape: Iterable[int], dtype: DType, **flags: bool
    ) -> Declaration:
        declared = Declaration(self, "", **flags)
        declared.name = f"tmp_{declared.key}" if name is None else name
        declared.set_type(shape, dtype)
        self._add(declared)
        return declared

    def _add(self, declared: Declaration) -> None:
        self._by_name[declared.name] = self.program.declarations[declared.key] = declared

    def rename(self, declared: Declaration, name: str) -> None:
        if self._by_name.get(declared.name) is declared:
            del self._by_name[declared.name]
        declared.name = name
        self._add(declared)
        self.program.changed()

    def find(self, name: str) -> Declaration | None:
        """The variable `name` of this block, or of one around it."""
        if name in self._by_name or self.parent_idx < 0:
            return self._by_name.get(name)
        return self.program.blocks[self.parent_idx].find(name)

    def is_inside(self, other: Block) -> bool:
        return self is other or (
            self.parent_idx >= 0 and self.program.blocks[self.parent_idx].is_inside(other)
        )

    @property
    def vars(self) -> dict[str, Any]:
        return {name: declared.handle() for name, declared in self._by_name.items()}

    def has_var(self, name: str) -> bool:
        return name in self._by_name

    def var(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"var: the name must be a string, but is {type(name).__name__}.")
        if name not in self._by_name:
            raise ValueError(f"The block has no variable {name!r}.")
        return self._by_name[name].handle()

    def _var_recursive(self, name: str) -> Any:
        declared = self.find(name)
        return self.var(name) if declared is None else declared.handle()

    def all_parameters(self) -> list[Any]:
        return [found.handle() for found in self._by_name.values() if found.parameter is not None]

    def create_var(
        self,
        type: VarType | None = None,
        name: str | None = None,
        shape: Sequence[int | None] | None = None,
        dtype: DTypeLike | None = None,
        lod_level: int | None = None,
        capacity: int | None = None,
        persistable: bool | None = None,
        error_clip: Any = None,
        stop_gradient: bool | None = None,
        is_data: bool = False,
        need_check_feed: bool = False,
        belong_to_optimizer: bool = False,
    ) -> Any:
        """The variable `name`, made if there is none. An op that it is an output of types it."""
        if type not in (None, VarType.DENSE_TENSOR):
            raise NotImplementedError(f"create_var: every variable is dense, so none is {type!r}.")
        if name in self._by_name:
            return self.var(name)
        sizes = [-1 if size is None else operator.index(size) for size in shape or ()]
        kind = to_engine(dtype, dtypes.float32)
        declared = self.declare(name, sizes, kind, is_data=is_data, persistable=bool(persistable))
        declared.stops, declared.tensor.requires_grad = stop_gradient, not stop_gradient
        return declared.handle()

    def create_parameter(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        name: str | None = None,
        initializer: Any = None,
        **attributes: Any,
    ) -> Any:
        """A parameter of this block's program, which `initializer` fills in this block."""
        declared = self.program.persistent(name or names.generate("param"), shape, to_engine(dtype))
        parameter = declared.as_parameter(attributes)
        if initializer is not None:
            initializer(parameter, self)
        return parameter

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool = False,
    ) -> Operation:
        """Add an op of a legacy type. A slot holds a variable, its name, or a list of either."""
        if (builder := static_mode.builder()) is None:
            raise RuntimeError("append_op needs static mode. Call paddle.enable_static() first.")
        with self.entered():
            return builder.append_legacy(
                type, inputs or {}, outputs or {}, attrs or {}, stop_gradient
            )

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Have new ops join this block."""
        before, self.program.current_block_idx = self.program.current_block_idx, self.idx
        try:
            with program_guard(self.program):
                yield
        finally:
            self.program.current_block_idx = before

    def __str__(self) -> str:
        declarations = self.program.declarations

        def typed(declared: Declaration) -> str:
            return f"{declared.name}: {declared.dtype}{list(declared.shape)}"

        def shown(item: Any) -> Any:
            return _Text(declarations[item.key].name) if type(item) is Use else item

        lines = [f"block {self.idx}:"]
        for declared in self._by_name.values():
            if declared.is_data or declared.persistable:
                lines.append(f"  {'data' if declared.is_data else 'persistable'} {typed(declared)}")
        for op in self.ops:
            results = ", ".join(typed(declarations[key]) for key in sorted(op.defines))
            arguments = ", ".join(map(repr, mapped(op.arguments, shown)))
            lines.append(f"  {results}{' = ' * bool(results)}{op.type}({arguments})")
        return "\n".join(lines)


class _Text(str):
    """A name that a list shows without quotes."""

    __repr__ = str.__str__


class Program:
    """Ops that are recorded in static mode, for an `Executor` to compile and run."""

    def __init__(self) -> None:
        self.blocks = [Block(self, 0, -1)]
        self.current_block_idx = 0
        self.declarations: dict[int, Declaration] = {}
        #: If not zero, the first run seeds the random numbers with it.
        self.random_seed = 0
        self.is_seeded = False
        #: The role of the ops that are appended now.
        self.role = Role.FORWARD
        #: What gives each optimizer's learning rate, by the name that Paddle saves it under.
        self.rates: dict[str, Callable[[], float]] = {}
        #: What executors have made of the program as it is now.
        self.prepared: dict[Any, Any] = {}

    def changed(self) -> None:
        self.prepared = {}

    def global_block(self) -> Block:
        return self.blocks[0]

    def current_block(self) -> Block:
        return self.blocks[self.current_block_idx]

    def block(self, index: int) -> Block:
        return self.blocks[index]

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def num_ops(self) -> int:
        return sum(len(block.ops) for block in self.blocks)

    def new_block(self) -> Block:
        depth, index = 1, self.current_block_idx
        while index > 0:
            depth, index = depth + 1, self.blocks[index].parent_idx
        if depth > MAX_NESTING:
            raise ValueError(f"Branches and loops nest more than {MAX_NESTING} deep.")
        self.blocks.append(Block(self, len(self.blocks), self.current_block_idx))
        return self.blocks[-1]

    @contextlib.contextmanager
    def in_role(self, role: Role) -> Iterator[None]:
        before, self.role = self.role, role
        try:
            yield
        finally:
            self.role = before

    def persistent(self, name: str, shape: Iterable[int], dtype: DType) -> Declaration:
        """The persistable variable `name`, which is declared unless the program has it."""
        sizes, found = tuple(shape), self.global_block().find(name)
        if found is None or not found.persistable:
            return self.global_block().declare(name, sizes, dtype, persistable=True)
        if (found.shape, found.dtype) != (sizes, dtype):
            raise ValueError(
                f"{name!r} is already {found.dtype}{list(found.shape)}, "
                f"so it cannot also be {dtype}{list(sizes)}."
            )
        return found

    def own(self, item: Any) -> Declaration:
        """This program's declaration of a variable, or of a name.

        A clone has the variables of its original, and any program may use a persistable one.
        """
        if isinstance(item, str):
            if (named := self.current_block().find(item)) is None:
                raise ValueError(f"The program has no variable {item!r}.")
            return named
        if (given := declaration_of(item)) is None:
            raise TypeError(f"A variable or its name is needed, but got {type(item).__name__}.")
        if given.key in self.declarations:
            return self.declarations[given.key]
        if not given.persistable:
            raise ValueError(f"The variable {given.name!r} belongs to another program.")
        if (found := self.global_block().find(given.name)) is None or not found.persistable:
            found = given.copy_for(self.global_block())
            self.global_block()._add(found)
        return found

    def list_vars(self) -> list[Any]:
        return [declared.handle() for declared in self.declarations.values()]

    def all_parameters(self) -> list[Any]:
        return self.global_block().all_parameters()

    def clone(self, for_test: bool = False) -> Program:
        """A copy that shares the names of persistable variables, and so their values.

        With `for_test` it has no gradients and no updates, dropout is off, and batch
        normalisation uses its running statistics.
        """
        other = Program()
        other.random_seed, other.rates = self.random_seed, {} if for_test else dict(self.rates)
        other.blocks = [Block(other, block.idx, block.parent_idx) for block in self.blocks]
        for declared in self.declarations.values():
            block = other.blocks[declared.block.idx]
            block._add(declared.copy_for(block))
        for block, copied in zip(self.blocks, other.blocks, strict=True):
            copied.ops = _forward_part(block) if for_test else list(block.ops)
            copied._results = block._results
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Program:
        return self.clone()

    def state_dict(self, mode: str = "all", scope: Scope | None = None) -> dict[str, ScopeTensor]:
        """The values of the parameters ("param"), the optimizers' state ("opt"), or "all"."""
        if mode not in ("param", "opt", "all"):
            raise ValueError(f"state_dict: mode must be 'param', 'opt' or 'all', but is {mode!r}.")
        return {
            declared.name: ScopeTensor(declared.handle().get_value(scope).impl)
            for declared in self.declarations.values()
            if declared.persistable and not declared.is_data
            if mode in ("all", "opt" if declared.parameter is None else "param")
        }

    def set_state_dict(self, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
        """Give persistable variables values, by name: all of them, or none if one is unfit."""
        staged = Scope()
        for name, value in state_dict.items():
            self.own(name).handle().set_value(value, staged)
        for name in staged.local_var_names():
            store(scope or global_scope(), name, staged.var(name).get_tensor().impl)

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return str(self)

    def __str__(self) -> str:
        return "\n".join(map(str, self.blocks))


def _forward_part(block: Block) -> list[Operation]:
    """Gradients stay only where the forward ops use them, or an inner block gives them."""
    kept, wanted = [], set(block._results)
    for op in reversed(block.ops):
        if op.role is Role.FORWARD or (op.role is Role.BACKWARD and wanted & op.defines):
            kept.append(dataclasses.replace(op, **in_test_form(op)))
            wanted.update(op.reads)
    return kept[::-1]


_main, _startup = Program(), Program()


def default_main_program() -> Program:
    """The program that ops join."""
    return _main


def default_startup_program() -> Program:
    """The program that gives parameters their first values. Run it once, before the main one."""
    return _startup


def switch_main_program(program: Program) -> Program:
    """Make `program` the default main program, and return the one that was."""
    global _main
    before, _main = _main, checked_program(program)
    return before


def switch_startup_program(program: Program) -> Program:
    """Make `program` the default startup program, and return the one that was."""
    global _startup
    before, _startup = _startup, checked_program(program)
    return before


def checked_program(program: Any) -> Program:
    if not isinstance(program, Program):
        raise TypeError(f"A Program is needed, but got {type(program).__name__}.")
    return program


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs inside a `with` block."""
    with contextlib.ExitStack() as undo:
        undo.callback(switch_main_program, switch_main_program(main_program))
        if startup_program is not None:
            undo.callback(switch_startup_program, switch_startup_program(startup_program))
        yield

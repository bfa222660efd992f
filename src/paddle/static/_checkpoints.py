"""Saving the values of a program's persistable variables, and giving them back."""

from __future__ import annotations

import io
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import Array
from paddle._core.dtype import as_numpy, to_engine
from paddle._formats import checkpoints, variables
from paddle._formats.faults import FormatError, MissingFileError, named
from paddle._formats.model_files import PathLike
from paddle.static._program import Program, checked_program, default_main_program
from paddle.static._scope import ScopeTensor, global_scope, store, value_in
from paddle.static._variables import Declaration, declaration_of, fits

_PARAMETERS, _OPTIMIZERS = ".pdparams", ".pdopt"


class MismatchError(FormatError, AssertionError, RuntimeError):
    """Saved values are not those of the program. Paddle raises either of the last two types."""


def is_persistable(var: Any) -> bool:
    """Whether the scope keeps a variable's value from one run to the next."""
    return bool(var.persistable)


def is_parameter(var: Any) -> bool:
    """Whether a variable is a parameter, and not data, a result or an optimizer's state."""
    return bool(var.is_parameter)


def persistables_of(program: Program) -> list[Declaration]:
    declarations = checked_program(program).declarations.values()
    return [x for x in declarations if x.persistable and not x.is_data]


def _declared(items: Iterable[Any]) -> list[Declaration]:
    found = list(map(declaration_of, items))
    if None in found:
        raise TypeError("The list must hold variables of a program, and nothing else.")
    return list(filter(None, found))


def fill(wanted: Sequence[Declaration], values: Mapping[str, Any], source: str) -> None:
    """Put the values in the global scope: all of them, or none if one is lacking or unfit."""
    if lacking := [x.name for x in wanted if x.name not in values]:
        more = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
        raise MismatchError(f"{source} has no value for {lacking[0]!r}{more}.")
    tensors = {x.name: _fitted(x, values[x.name], source) for x in wanted}
    for name, tensor in tensors.items():
        store(global_scope(), name, tensor.impl)


def _fitted(declared: Declaration, value: Any, source: str) -> ScopeTensor:
    (tensor := ScopeTensor()).set(value)
    # Before 2.5, a tensor of no axes was kept with one.
    if {tuple(tensor.shape()), declared.shape} == {(), (1,)}:
        tensor.set(np.array(tensor).reshape(declared.shape))
    if tensor.impl.dtype != declared.dtype or not fits(tensor.shape(), declared.shape):
        raise MismatchError(
            f"{declared.name!r} is {declared.dtype}{list(declared.shape)} in the program, but "
            f"{tensor.impl.type} in {source}."
        )
    return tensor


def _values_of(wanted: Iterable[Declaration]) -> dict[str, Array]:
    found = {}
    for declared in wanted:
        if (held := value_in(global_scope(), declared.name)) is None:
            raise RuntimeError(f"{declared.name!r} has no value. Run the startup program first.")
        found[declared.name] = np.asarray(held, held.impl.dtype)
    return found


def save(program: Program, model_path: PathLike, protocol: int = 4, **configs: Any) -> None:
    """Write the parameters to `model_path` + ".pdparams", and the other state to ".pdopt".

    Neither old file is replaced unless both new ones could be written.
    """
    protocol = checkpoints.checked_protocol(configs.get("pickle_protocol", protocol))
    if not os.path.basename(model_path):
        raise ValueError(f"save: the path must end with a name, but is {named(model_path)}.")
    wanted = persistables_of(program)
    parameters = _values_of(x for x in wanted if x.parameter is not None)
    others = _values_of(x for x in wanted if x.parameter is None)
    # Paddle keeps a learning rate in a variable, and does not load a file that lacks it.
    kind = dtypes.computed_in(to_engine(None))
    rates = {name: np.array(get_rate(), kind) for name, get_rate in program.rates.items()}
    variables.replace_together(
        {
            Path(f"{model_path}{suffix}"): pickle.dumps(
                {name: as_numpy(array) for name, array in arrays.items()}, protocol
            )
            for suffix, arrays in ((_PARAMETERS, parameters), (_OPTIMIZERS, rates | others))
        }
    )


def _prefix_of(path: PathLike) -> Path:
    suffixes = (_PARAMETERS, _OPTIMIZERS, ".pdmodel", ".json")
    return Path(path).with_suffix("") if Path(path).suffix in suffixes else Path(path)


def _state_in(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        found = checkpoints.read_checkpoint(file, named(path), lambda array, name: array)
    if not isinstance(found, dict):
        raise FormatError(f"{named(path)} holds a {type(found).__name__}, and not a state dict.")
    return found


def load_program_state(
    model_path: PathLike, var_list: Sequence[Any] | None = None
) -> dict[str, Any]:
    """The arrays that `save` or `save_vars` wrote, by name.

    A single file of `save_vars` has no names, so it needs `var_list`, the variables in it.
    """
    path, prefix = Path(model_path), _prefix_of(model_path)
    parameters, others = (Path(f"{prefix}{suffix}") for suffix in (_PARAMETERS, _OPTIMIZERS))
    if parameters.is_file():
        return _state_in(parameters) | (_state_in(others) if others.is_file() else {})
    names = None if var_list is None else [declared.name for declared in _declared(var_list)]
    if path.is_dir():
        arrays = variables.read_folder(path, names)
    elif not path.is_file():
        raise MissingFileError(f"There is no file {named(parameters)}, and no {named(path)}.")
    elif names is None:
        raise ValueError(f"{named(path)} does not name its tensors. Give them in var_list.")
    else:
        arrays = variables.read_file(path, names)
    return {name: as_numpy(array) for name, array in arrays.items()}


def load(
    program: Program,
    model_path: PathLike,
    executor: Any = None,
    var_list: Sequence[Any] | None = None,
) -> None:
    """Give the program's persistable variables the values that `save` or `save_vars` wrote.

    `var_list` has the variables in a single file of `save_vars`. The startup program need not have
    been run. If a value is lacking or of another type, nothing changes.
    """
    wanted, values = persistables_of(program), load_program_state(model_path, var_list)
    if var_list is not None and not Path(f"{_prefix_of(model_path)}{_PARAMETERS}").is_file():
        wanted = _declared(var_list)
    fill(wanted, values, named(model_path))


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Give the program's persistable variables the values that `state_dict` has for them."""
    wanted = [declared for declared in persistables_of(program) if declared.name in state_dict]
    fill(wanted, state_dict, "the state dict")
    known = {checkpoints.NAMES, *program.rates, *(declared.name for declared in wanted)}
    if unused := ", ".join(str(name) for name in state_dict if name not in known):
        warnings.warn(f"The program has no variables for these values: {unused}.", stacklevel=2)


Predicate = Callable[[Any], bool]


def _chosen(
    program: Program | None, given: Iterable[Any] | None, predicate: Predicate | None
) -> list[Declaration]:
    if given is not None:
        return _declared(given)
    found = persistables_of(default_main_program() if program is None else program)
    return [declared for declared in found if predicate is None or predicate(declared.handle())]


def save_vars(
    executor: Any,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Any] | None = None,
    predicate: Predicate | None = None,
    filename: str | None = None,
) -> bytes | None:
    """Write `vars`, or else the persistable variables that `predicate` accepts, into a folder.

    Each has a file of its name, unless `filename` is one for all. With no folder and no
    `filename`, that file's bytes are returned.
    """
    arrays = _values_of(_chosen(main_program, vars, predicate))
    if filename:
        variables.replace_together({Path(dirname or "", filename): variables.combined(arrays)})
    elif dirname is not None:
        variables.write_folder(Path(dirname), arrays)
    else:
        return variables.combined(arrays)
    return None


def load_vars(
    executor: Any,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Any] | None = None,
    predicate: Predicate | None = None,
    filename: str | bytes | None = None,
) -> None:
    """Read what `save_vars` wrote, given the same arguments. `filename` may be a file's bytes."""
    wanted = _chosen(main_program, vars, predicate)
    names = [declared.name for declared in wanted]
    if isinstance(filename, bytes):
        fill(wanted, variables.read_combined(io.BytesIO(filename), "the data", names), "the data")
    elif filename:
        path = Path(dirname or "", filename)
        fill(wanted, variables.read_file(path, names), named(path))
    elif dirname is not None:
        fill(wanted, variables.read_folder(Path(dirname), names), named(dirname))
    else:
        raise ValueError("load_vars: a folder or a file is needed.")

"""What an optimizer keeps for each parameter, and how that is saved and loaded."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from oarlock.base import dtypes
from oarlock.base.dtypes import DType
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, read
from oarlock.core.writes import write
from oarlock.ir.graph import Value
from oarlock.runtime.device_arrays import copy_of, moved
from paddle._core import names, static_mode
from paddle._core.dtype import DTypeLike, to_engine
from paddle._core.handle import Handle, wrap
from paddle.framework._sharded_weight import split_like
from paddle.optimizer._parts import is_split_like, owner_among
from paddle.tensor.creation import full
from paddle.tensor.tensor import Tensor

#: The parts of a key that count how often its name has been used in the process.
_COUNTERS = re.compile(r"_fp32_master_\d+|_\d+$")


def _stem(key: str) -> str:
    return _COUNTERS.sub("", key)


def _copy(value: Any, dtype: DType | None = None) -> EngineTensor:
    """A tensor with elements of its own, even while tracing, as state outlives any graph."""
    if isinstance(value, Handle):
        array = read(value._impl, "an optimizer's state is made from a tensor")
    else:
        array = np.asarray(value)
        array = array.view(dtypes.bfloat16) if array.dtype == dtypes.uint16 else array
    return EngineTensor(dtypes.convert(array, array.dtype if dtype is None else dtype))


def _named(impl: EngineTensor, name: str) -> Tensor:
    tensor = wrap(impl)
    tensor.name = name
    return tensor


def beside(param: Tensor, kept: Tensor) -> Tensor:
    """`kept`, which follows its parameter to whatever device that has been moved to."""
    impl, device = kept._impl, param._impl.device
    if impl.device is not device and type(impl.value) is not Value:
        impl.become(EngineTensor(moved(impl.refresh().value, device)))
    return kept


class OptimizerState:
    """Accumulators and float32 master weights, both made on first use and found by name."""

    _multi_precision = False
    _parameters_elsewhere: Sequence[Tensor] = ()

    def __init__(self) -> None:
        #: By the accumulator's name, and then by that of the parameter or its master weight.
        self._accumulators: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        self._master_weights: dict[str, Tensor] = {}
        #: Loaded values that wait for their accumulators to be made.
        self._accumulators_holder: dict[str, Tensor] = {}
        #: Each key that was loaded, by its stem.
        self._loaded_keys: dict[str, str] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copies of the parameters have new names, which the state must be found under."""
        other = memo[id(self)] = object.__new__(type(self))
        vars(other).update(copy.deepcopy(vars(self), memo))
        twins = zip(self._all_parameters(), other._all_parameters(), strict=True)
        new_names = {old.name: new.name for old, new in twins}
        owner = owner_among(self._all_parameters())

        def renamed(key: str) -> str:
            found = owner(key)
            return key if found is None else new_names[found.name] + key[len(found.name) :]

        def moved_over(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
            return {
                renamed(key): _named(copy.deepcopy(x, memo)._impl, renamed(x.name))
                for key, x in tensors.items()
            }

        for name, tensors in self._accumulators.items():
            other._accumulators[name] = moved_over(tensors)
        other._master_weights = moved_over(self._master_weights)
        other._accumulators_holder = moved_over(self._accumulators_holder)
        other._loaded_keys = {renamed(stem): renamed(x) for stem, x in self._loaded_keys.items()}
        return other

    def _all_parameters(self) -> Iterator[Tensor]:
        raise NotImplementedError

    def _known_parameters(self) -> Iterable[Tensor]:
        """With those whose state other ranks keep."""
        return [*self._all_parameters(), *self._parameters_elsewhere]

    def _weight_of(self, param: Tensor) -> Tensor:
        """The tensor that updates of `param` work on."""
        if self._multi_precision and param._impl.value.dtype in dtypes.HALVES:
            return self._create_master_weight(param)
        return param

    def _create_master_weight(self, param: Tensor) -> Tensor:
        if param.name not in self._master_weights:
            name = names.generate(f"{param.name}_fp32_master")
            if builder := static_mode.builder():
                made = builder.new_state(name, param.shape, dtypes.float32, param.float32)
            else:
                made = _named(_copy(param, dtypes.float32), name)
            self._master_weights[param.name] = made
        master = self._master_weights[param.name]
        self._check_shape(master.name, master, param.shape)
        return beside(param, master)

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: DTypeLike | None = None,
        fill_value: float = 0.0,
        shape: Sequence[int] | None = None,
        type: Any = None,
        device: Any = None,
    ) -> Tensor:
        """The accumulator `name` of `param`, which is made, or loaded, if there is none yet."""
        if (found := self._accumulators[name].get(param.name)) is not None:
            return beside(param, found)
        kind = to_engine(dtype, param._impl.dtype)
        shape = tuple(param.shape if shape is None else shape)
        key = self._loaded_keys.get(_stem(f"{param.name}_{name}_0"))
        if key in self._accumulators_holder:
            self._check_shape(key, self._accumulators_holder[key], shape)
            made = _named(_copy(self._accumulators_holder.pop(key), kind), key)
        else:
            self._check_may_be_missing(name, param)
            key, value = names.generate(f"{param.name}_{name}"), float(fill_value)
            if builder := static_mode.builder():
                made = builder.new_state(key, shape, kind, lambda: full(shape, value, kind))
            else:
                repeated = np.broadcast_to(dtypes.scalar(value, kind), shape)
                made = _named(EngineTensor(copy_of(moved(repeated, param._impl.device))), key)
        self._accumulators[name][param.name] = made
        return beside(param, made)

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        if param.name not in self._accumulators.get(name, ()):
            raise LookupError(f"{type(self).__name__}: {param.name} has no accumulator {name}.")
        return beside(param, self._accumulators[name][param.name])

    def _get_accumulator_master(self, name: str, param: Tensor) -> Tensor:
        return self._get_accumulator(name, self._weight_of(param))

    def _check_may_be_missing(self, name: str, param: Tensor) -> None:
        """A loaded state may lack a parameter that had had no gradient, if it fits otherwise."""
        if not self._loaded_keys:
            return
        loaded = {stem for stem in self._loaded_keys if stem.endswith(f"_{name}")}
        if not loaded or loaded - {f"{other.name}_{name}" for other in self._all_parameters()}:
            raise self._missing_error(f"{param.name}_{name}_0", list(self._loaded_keys.values()))

    def _missing_error(self, key: str, keys: list[str]) -> Exception:
        return AssertionError(
            f"{type(self).__name__}: the state dict must have {key}, but its keys begin "
            f"{keys[:3]}. Keys hold the names of parameters, which depend on how many layers the "
            "process has made: build the model under paddle.utils.unique_name.guard()."
        )

    def _check_shape(self, key: str, value: Tensor, shape: Sequence[Any]) -> None:
        if value._impl.shape != tuple(shape):
            raise ValueError(
                f"{type(self).__name__}: {key} must have the shape {list(shape)}, "
                f"but has {list(value.shape)}."
            )

    def _made_accumulators(self) -> list[Tensor]:
        return [tensor for each in self._accumulators.values() for tensor in each.values()]

    def _saved_tensors(self) -> dict[str, Any]:
        saved: dict[str, Any] = {tensor.name: tensor for tensor in self._made_accumulators()}
        saved |= self._accumulators_holder
        if self._master_weights:
            saved["master_weights"] = dict(self._master_weights)
        return saved

    def _owned_tensors(self) -> Iterator[tuple[Tensor, str | None, Tensor]]:
        """Each parameter with each accumulator's name and tensor. A master weight has no name."""
        owner = owner_among(self._all_parameters())
        for key, tensor in self._saved_tensors().items():
            if key != "master_weights" and (param := owner(key)) is not None:
                yield param, _stem(key).removeprefix(f"{param.name}_"), tensor
        for key, master in self._master_weights.items():
            if (param := owner(key)) is not None:
                yield param, None, master

    def _mark_parts(self) -> None:
        """The state of a parameter that is a part of a larger one is such a part too."""
        if any(getattr(param, "is_distributed", False) for param in self._all_parameters()):
            for param, name, tensor in self._owned_tensors():
                if is_split_like(param, name or "", tensor.shape):
                    split_like(tensor, param)

    def _load_tensors(self, saved: dict[str, Any]) -> None:
        """Take copies of `saved`. Nothing changes if it does not fit."""
        masters = saved.get("master_weights", {})
        waiting = {key: _named(_copy(x), key) for key, x in saved.items() if x is not masters}
        keys = {_stem(key): key for key in waiting}
        pairs = []
        for target in self._made_accumulators():
            if (key := keys.get(_stem(target.name))) is None:
                raise self._missing_error(target.name, list(saved))
            pairs.append((target, waiting.pop(key)))
        new_masters = {}
        for owner, value in masters.items():
            master = _named(_copy(value, dtypes.float32), f"{owner}_fp32_master_0")
            if owner in self._master_weights:
                pairs.append((self._master_weights[owner], master))
            else:
                new_masters[owner] = master
        for target, source in pairs:
            self._check_shape(source.name, source, target.shape)
        with state.using(grad_enabled=False):
            for target, source in pairs:
                write(target._impl, _copy(source, target._impl.dtype), donates=True)
        self._master_weights |= new_masters
        self._accumulators_holder, self._loaded_keys = waiting, keys

"""Layers that hold other layers, or parameters, as a list or a dict does."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from paddle.nn.layer.layers import Layer, Parameter
from paddle.tensor.tensor import Tensor

__all__ = [
    "LayerDict",
    "LayerList",
    "ModuleDict",
    "ModuleList",
    "ParameterDict",
    "ParameterList",
    "Sequential",
]


def _key_at(members: Mapping[str, Any], index: Any) -> str:
    position, count = operator.index(index), len(members)
    if not -count <= position < count:
        raise IndexError(f"The index must be from {-count} to {count - 1}, but is {position}.")
    return list(members)[position]


def _pairs(items: Any, holder: Layer) -> Iterator[tuple[Any, Any]]:
    if not isinstance(items, Iterable):
        raise AssertionError(
            f"{type(holder).__name__} needs a dict or pairs, but got {type(items).__name__}."
        )
    for pair in items.items() if hasattr(items, "items") else items:
        if len(pair) != 2:
            raise ValueError(f"A (name, value) pair is needed, but got {len(pair)} items.")
        yield pair[0], pair[1]


def _as_parameter(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


class _LayerSequence(Layer):
    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._sub_layers.values()))

    def _renumber(self, layers: Iterable[Layer]) -> None:
        self._sub_layers = {str(number): layer for number, layer in enumerate(layers)}  # type: ignore[assignment]

    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        number = len(self)
        while str(number) in self._sub_layers:
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        for layer in list(sublayers):
            self.append(layer)
        return self

    def insert(self, index: int, sublayer: Layer) -> Self:
        """Add a layer before position `index`. All are then named by their positions."""
        if not isinstance(index, int) or not -len(self) <= index <= len(self):
            raise AssertionError(
                f"insert: the index must be from {-len(self)} to {len(self)}, but is {index!r}."
            )
        if not isinstance(sublayer, Layer):
            raise AssertionError(f"insert: a Layer is needed, but got {type(sublayer).__name__}.")
        layers = list(self)
        layers.insert(index, sublayer)
        self._renumber(layers)
        return self


class LayerList(_LayerSequence):
    """A list of layers, whose parameters count as its own."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, slice):
            return type(self)(list(self._sub_layers.values())[idx])
        return self._sub_layers[self._key(idx)]

    def __setitem__(self, idx: Any, sublayer: Layer) -> None:
        setattr(self, self._key(idx), sublayer)

    def __delitem__(self, idx: Any) -> None:
        layers = list(self)
        del layers[idx]
        self._renumber(layers)

    def __iadd__(self, sublayers: Iterable[Layer]) -> Self:
        return self.extend(sublayers)

    def _key(self, index: Any) -> str:
        is_key = isinstance(index, int | str) and str(index) in self._sub_layers
        return str(index) if is_key else _key_at(self._sub_layers, index)


class Sequential(_LayerSequence):
    """Layers that each take what the one before gives: alone, as (name, layer), or in a dict."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for number, item in enumerate(layers):
            pair = item if isinstance(item, list | tuple) else (str(number), item)
            if len(pair) != 2 or isinstance(pair[0], Layer):
                raise TypeError(
                    f"{type(self).__name__}: each argument must be a Layer or a (name, Layer) "
                    f"pair, but one is a {type(item).__name__} of {len(pair)} items. "
                    "To pass a list, write Sequential(*layers)."
                )
            self.add_sublayer(*pair)

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, slice):
            return type(self)(*list(self._sub_layers.values())[name])
        return self._sub_layers[self._key(name)]

    def __setitem__(self, name: Any, layer: Layer) -> None:
        if not isinstance(layer, Layer):
            raise AssertionError(f"Sequential holds Layers, but got {type(layer).__name__}.")
        is_next = name == len(self)
        setattr(self, str(name) if is_next else self._key(name), layer)

    def __delitem__(self, name: Any) -> None:
        del self._sub_layers[self._key(name)]

    def _key(self, name: Any) -> str:
        return name if isinstance(name, str) else _key_at(self._sub_layers, name)

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class LayerDict(Layer):
    """An ordered dict of layers, whose parameters count as its own."""

    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)

    def __getitem__(self, key: str) -> Any:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: str) -> bool:
        return key in self._sub_layers

    def clear(self) -> None:
        """Remove all the layers."""
        self._sub_layers.clear()

    def pop(self, key: str) -> Any:
        """Remove a layer and return it."""
        return self._sub_layers.pop(key)

    def keys(self) -> Iterable[str]:
        return self._sub_layers.keys()

    def items(self) -> Iterable[tuple[str, Any]]:
        return self._sub_layers.items()

    def values(self) -> Iterable[Any]:
        return self._sub_layers.values()

    def update(self, sublayers: Any) -> None:
        """Add or replace layers, from a dict or from (name, layer) pairs."""
        for key, layer in _pairs(sublayers, self):
            self[key] = layer


class ParameterList(Layer):
    """A list of parameters. A plain tensor that is added becomes one."""

    def __init__(self, parameters: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if parameters is None else parameters)

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        return self._parameters[_key_at(self._parameters, idx)]

    def __setitem__(self, idx: int, param: Tensor) -> None:
        self.add_parameter(_key_at(self._parameters, idx), _as_parameter(param))

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._parameters.values()))

    def __iadd__(self, parameters: Iterable[Tensor]) -> Self:
        return self.extend(parameters)

    def append(self, parameter: Tensor) -> Self:
        """Add a parameter at the end."""
        self.add_parameter(str(len(self)), _as_parameter(parameter))
        return self

    def extend(self, parameters: Iterable[Tensor]) -> Self:
        """Add parameters at the end."""
        for parameter in list(parameters):
            self.append(parameter)
        return self


class ParameterDict(Layer):
    """An ordered dict of parameters. A plain tensor that is added becomes one."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def __getitem__(self, key: str) -> Any:
        return self._parameters[key]

    def __setitem__(self, key: str, param: Tensor) -> None:
        self.add_parameter(key, _as_parameter(param))

    def __delitem__(self, key: str) -> None:
        del self._parameters[key]

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __contains__(self, key: str) -> bool:
        return key in self._parameters

    def pop(self, key: str) -> Any:
        """Remove a parameter and return it."""
        return self._parameters.pop(key)

    def keys(self) -> Iterable[str]:
        return self._parameters.keys()

    def items(self) -> Iterable[tuple[str, Any]]:
        return self._parameters.items()

    def values(self) -> Iterable[Any]:
        return self._parameters.values()

    def update(self, parameters: Any) -> None:
        """Add or replace parameters, from a dict or from (name, parameter) pairs."""
        for key, parameter in _pairs(parameters, self):
            self[key] = parameter


ModuleList = LayerList
ModuleDict = LayerDict

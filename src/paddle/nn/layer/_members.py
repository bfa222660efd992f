"""What a layer holds: parameters, buffers and other layers, by name."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from paddle.framework.parameter import EagerParamBase
from paddle.tensor.tensor import Tensor

if TYPE_CHECKING:
    from paddle.nn.layer.layers import Layer

_KINDS = {"_parameters": "parameter", "_sub_layers": "layer", "_buffers": "buffer"}
_ABSENT = object()


class Registry(OrderedDict[Any, Any]):
    """Members of one kind. Each is also put in its owner's `__dict__`, where Python looks first.

    Libraries change `_parameters` and `_sub_layers` directly, so the copying has to happen here.
    """

    def __init__(self, owner: Members, members: Mapping[Any, Any]) -> None:
        self._owner = weakref.ref(owner)
        super().__init__(members)

    def __setitem__(self, name: Any, member: Any) -> None:
        self._withdraw(name)
        super().__setitem__(name, member)
        owner = self._owner()
        # The method `full` gives way, since that is a likely name for a fully connected layer.
        is_free = isinstance(name, str) and (name == "full" or not hasattr(type(owner), name))
        if owner is not None and is_free:
            owner.__dict__.setdefault(name, member)

    def __delitem__(self, name: Any) -> None:
        self._withdraw(name)
        super().__delitem__(name)

    def pop(self, name: Any, *default: Any) -> Any:
        self._withdraw(name)
        return super().pop(name, *default)

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        name = next(reversed(self) if last else iter(self), _ABSENT)
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def copy(self) -> Any:
        return OrderedDict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderedDict, (list(self.items()),)

    def _withdraw(self, name: Any) -> None:
        owner = self._owner()
        if owner is not None and name in self and owner.__dict__.get(name, _ABSENT) is self[name]:
            del owner.__dict__[name]


def joined(prefix: str, name: Any) -> str:
    return f"{prefix}.{name}" if prefix else str(name)


class Members:
    """The part of `Layer` that keeps, finds and lists its members."""

    _parameters: Registry
    _sub_layers: Registry
    _buffers: Registry

    def __init__(self) -> None:
        for kind in _KINDS:
            setattr(self, kind, {})
        self._non_persistable_buffer_names_set: set[str] = set()

    # Attributes

    def __getattr__(self, name: str) -> Any:
        for kind in _KINDS:
            if name in self.__dict__.get(kind, ()):
                return self.__dict__[kind][name]
        # This raises, and with the right message if a property's getter was what failed.
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        held = self.__dict__
        if name in _KINDS:
            members = OrderedDict(value)
            held.get(name, {}).clear()
            held[name] = Registry(self, members)
            return
        old = next((kind for kind in _KINDS if name in held.get(kind, ())), None)
        new = _kind_of(value)
        if old is None and (new is None or isinstance(getattr(type(self), name, None), property)):
            object.__setattr__(self, name, value)
            return
        if "_buffers" not in held:
            raise ValueError(
                f"{type(self).__name__}.__init__ must call super().__init__() before it sets "
                f"{name!r}."
            )
        if old is not None and value is None:
            new = old
        elif old is not None and (new is None or list(_KINDS).index(new) > list(_KINDS).index(old)):
            raise TypeError(
                f"{name!r} is a {_KINDS[old]}, so it must be given another or None, "
                f"but got {type(value).__name__}."
            )
        if new != old:
            held.get(old or "", held).pop(name, None)
            if new == "_buffers":
                self._non_persistable_buffer_names_set.add(name)
        held[new or ""][name] = value

    def __delattr__(self, name: str) -> None:
        for kind in _KINDS:
            if name in self.__dict__.get(kind, ()):
                del self.__dict__[kind][name]
                self._non_persistable_buffer_names_set.discard(name)
                return
        object.__delattr__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(self.__dict__)
        for kind in _KINDS:
            for name, member in attributes.get(kind, {}).items():
                if attributes.get(name, _ABSENT) is member:
                    del attributes[name]
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        for kind in _KINDS.keys() & attributes:
            self.__dict__[kind] = Registry(self, attributes[kind])

    @property
    def _modules(self) -> Registry:
        return self._sub_layers

    @property
    def _non_persistent_buffers_set(self) -> set[str]:
        return self._non_persistable_buffer_names_set

    # Adding

    def _register(self, kind: str, name: str, member: Any) -> None:
        label = _KINDS[kind]
        if kind not in self.__dict__:
            raise ValueError(f"super().__init__() must be called before a {label} is added.")
        if not isinstance(name, str):
            raise TypeError(f"A {label}'s name must be a string, but is {type(name).__name__}.")
        if not name or "." in name:
            raise KeyError(f"A {label}'s name must not be empty or hold a dot, but is {name!r}.")
        if hasattr(self, name) and name not in self.__dict__[kind]:
            raise KeyError(f"The layer already has an attribute {name!r}.")
        if member is not None and _kind_of(member) != kind:
            wanted = "Parameter" if kind == "_parameters" else "Tensor that is not a Parameter"
            raise TypeError(f"A {label} must be a {wanted}, but is {type(member).__name__}.")
        self.__dict__[kind][name] = member

    def add_parameter(self, name: str, parameter: Tensor | None) -> Any:
        """Hold `parameter` under `name`, and return it."""
        self._register("_parameters", name, parameter)
        return parameter

    def register_parameter(self, name: str, param: Tensor | None) -> None:
        """Hold `param` under `name`."""
        self.add_parameter(name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Hold a tensor that is not trained. If `persistable`, it is part of the state dict."""
        self._register("_buffers", name, tensor)
        unsaved = self._non_persistable_buffer_names_set
        (unsaved.discard if persistable else unsaved.add)(name)

    def add_sublayer(self, name: str, sublayer: Layer | None) -> Any:
        """Hold `sublayer` under `name`, and return it."""
        if not isinstance(sublayer, Members | None):
            raise AssertionError(
                f"{type(self).__name__}: the sublayer {name!r} must be an instance of Layer, "
                f"but is {sublayer!r}."
            )
        self._sub_layers[name] = sublayer
        return sublayer

    def add_module(self, name: str, module: Layer | None) -> None:
        """Hold the layer `module` under `name`."""
        if not isinstance(module, Members | None):
            raise TypeError(f"A module must be a Layer, but is {type(module).__name__}.")
        self._register("_sub_layers", name, module)

    register_module = add_module

    # Finding by a dotted path

    def get_sublayer(self, target: str) -> Any:
        """The layer at a path such as "encoder.0.attention". The empty path is this layer."""
        layer = self
        for name in target.split(".") if target else ():
            layer = layer._member(name, "_sub_layers")
        return layer

    def set_sublayer(self, target: str, layer: Layer, strict: bool = False) -> None:
        """Put `layer` at a dotted path. With `strict`, it must replace another."""
        if not target or not isinstance(layer, Members):
            raise ValueError("set_sublayer: a path that is not empty and a Layer are needed.")
        path, _, name = target.rpartition(".")
        parent = self.get_sublayer(path)
        if strict or hasattr(parent, name):
            parent._member(name, "_sub_layers")
        setattr(parent, name, layer)

    get_submodule = get_sublayer
    set_submodule = set_sublayer

    def get_parameter(self, target: str) -> Any:
        """The parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        return self.get_sublayer(path)._member(name, "_parameters")

    def get_buffer(self, target: str) -> Any:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        return self.get_sublayer(path)._member(name, "_buffers")

    def _member(self, name: str, kind: str) -> Any:
        if self.__dict__[kind].get(name) is None:
            raise AttributeError(f"{type(self).__name__} has no {_KINDS[kind]} {name!r}.")
        return self.__dict__[kind][name]

    # Listing

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """The layers directly inside this one, each once, with their names."""
        seen = {id(None)}
        for name, layer in list(self._sub_layers.items()):
            if id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Layer]:
        """The layers directly inside this one."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Any] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """The layers at any depth, parents first, with their paths, but none of `layers_set`."""
        seen = set() if layers_set is None else layers_set
        if include_self:
            if self in seen:
                return
            yield prefix, self
        if remove_duplicate:
            seen.add(self)
        for name in list(self._sub_layers):
            # The caller may have replaced it since the last one was given.
            if (layer := self._sub_layers.get(name)) is not None:
                yield from layer.named_sublayers(joined(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list[Any]:
        """The layers at any depth, parents first."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """`named_sublayers`, starting with this layer."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        """This layer, and those at any depth."""
        return (layer for _, layer in self.named_modules())

    def _named_tensors(
        self, kind: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        layers = self.named_sublayers(prefix, True, None, remove_duplicate)
        seen = set()
        for path, layer in layers if include_sublayers else [(prefix, self)]:
            for name, tensor in list(layer.__dict__[kind].items()):
                if tensor is not None and id(tensor) not in seen:
                    if remove_duplicate:
                        seen.add(id(tensor))
                    yield joined(path, name), tensor

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """The parameters with their dotted paths."""
        return self._named_tensors("_parameters", prefix, include_sublayers, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Any]:
        """The parameters, each once."""
        return [tensor for _, tensor in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """The buffers with their dotted paths."""
        return self._named_tensors("_buffers", prefix, include_sublayers, remove_duplicate)

    def buffers(self, include_sublayers: bool = True) -> list[Any]:
        """The buffers, each once."""
        return [tensor for _, tensor in self.named_buffers(include_sublayers=include_sublayers)]


def _kind_of(value: Any) -> str | None:
    if isinstance(value, Tensor):
        return "_parameters" if isinstance(value, EagerParamBase) else "_buffers"
    return "_sub_layers" if isinstance(value, Members) else None

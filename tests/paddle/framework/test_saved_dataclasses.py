"""`paddle.load` admits one plain dataclass, and no file makes it run a class's code."""

import collections
import dataclasses
import io
import pickle
import sys
import types

import numpy as np
import pytest

import paddle

NAMES, SLICES = "StructuredToParameterName@@", "UnpackBigParamInfor@@"
ran = []


@pytest.fixture(autouse=True)
def nothing_runs():
    yield
    calls, ran[:] = list(ran), []
    assert not calls


def noting(name):
    return lambda *arguments: ran.append(name)


class Noted:
    def __get__(self, instance, owner):
        ran.append("__get__")


class Noting(type):
    def __getattr__(cls, name):
        if not name.startswith("_"):
            ran.append(name)
        raise AttributeError(name)


@dataclasses.dataclass
class Progress:
    step: object = 0

    __post_init__, __setattr__ = noting("__post_init__"), noting("__setattr__")
    __repr__, __hash__ = noting("__repr__"), object.__hash__
    get, items, shown = noting("get"), noting("items"), property(noting("shown"))
    described = Noted()


@dataclasses.dataclass
class Empty:
    pass


@dataclasses.dataclass
class Calling:
    __call__ = noting("__call__")


@dataclasses.dataclass
class WithMetaclass(metaclass=Noting):
    pass


def instance(kind, **attributes):
    item = object.__new__(kind)
    vars(item).update(attributes)
    return item


def loaded(item):
    return paddle.load(io.BytesIO(item if isinstance(item, bytes) else pickle.dumps(item)))


def refusal():
    return pytest.raises(ValueError, match="trusted=True")


def test_a_plain_dataclass_gets_its_attributes():
    found = loaded(instance(Progress, step=[np.arange(2)], added="later"))
    assert (type(found), found.step[0].tolist(), found.added) == (Progress, [0, 1], "later")
    assert type(loaded(Empty())) is Empty


@pytest.mark.parametrize("name", ["get", "shown", "described", "__array_interface__"])
def test_an_attribute_replaces_nothing_of_its_class(name):
    with refusal():
        loaded(instance(Progress, **{name: 1}))


@pytest.mark.parametrize(
    "place",
    [
        lambda x: [x],
        lambda x: {x: 1},
        lambda x: {x},
        lambda x: np.array([x], object),
        lambda x: instance(Empty, inner=x),
        lambda x: {"weight": np.ones(1), NAMES: x},
        lambda x: {SLICES: x},
        lambda x: {"weight": np.ones(1), NAMES: instance(Empty, get=Calling())},
    ],
    ids=["list", "key", "set", "array", "attribute", "names", "slices", "method"],
)
def test_only_the_outermost_object_may_be_one(place):
    with refusal():
        loaded(place(instance(Progress)))


@pytest.mark.parametrize("name", ["call", "del", "getattr", "getitem", "iter", "setstate", "array"])
def test_a_class_with_a_special_method_is_refused(name, monkeypatch):
    data = pickle.dumps(instance(Empty, step=1))
    monkeypatch.setattr(Empty, f"__{name}__", noting(name), raising=False)
    with refusal():
        loaded(data)


def test_finding_the_class_runs_nothing(monkeypatch):
    class LazyModule(types.ModuleType):
        def __getattribute__(self, name):
            ran.append(name)

    class Proxy:
        __class__ = property(noting("__class__"))

    monkeypatch.setitem(sys.modules, "lazy", LazyModule("lazy"))
    monkeypatch.setitem(sys.modules, "proxies", proxies := types.ModuleType("proxies"))
    proxies.Name = Proxy()
    for item in (b"clazy\nName\n.", b"cproxies\nName\n.", instance(WithMetaclass, step=1)):
        with refusal():
            loaded(item)


def test_the_class_is_neither_called_nor_given_a_strange_state():
    start = pickle.dumps(Empty(), 2)[:-1]
    for data in (
        pickle.dumps(Progress, 2)[:-1] + b"K\x01\x85R.",
        start + pickle.dumps(collections.OrderedDict(step=1), 2)[2:-1] + b"b.",
        start + b"}K\x01K\x02sb.",
    ):
        with pytest.raises(ValueError, match="load: "):
            loaded(data)

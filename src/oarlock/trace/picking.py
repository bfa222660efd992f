"""The view at a position that a tensor holds, for a graph that cannot read that tensor."""

from typing import Any

from oarlock.base.dtypes import Array
from oarlock.base.state import state
from oarlock.core.primitive import link_view
from oarlock.core.tensor import Storage, Tensor, current, read
from oarlock.primitives.conversion import copy, overwrite
from oarlock.primitives.indexing import gather_p, normalize_p, scatter_p
from oarlock.primitives.movement import along, narrow


class _Pick:
    """A step of a view, like a view primitive. In the graph it is a gather.

    A graph cannot tell whether a write elsewhere in the storage touches the view, so `aliases`
    takes it to have a storage of its `own`, whose value only writes through the view change.
    """

    is_differentiable, must_copy = True, None

    def __call__(self, x: Tensor, *, position: Tensor, axis: int, own: Any = None) -> Tensor:
        if state.trace is None:
            start = read(normalize_p(position, size=x.shape[axis]), "it is an index").item()
            return narrow(x, axis, start, 1)
        x = current(x)
        view = gather_p(x, position, axis=axis)
        params = {"position": position, "axis": axis, "own": own or Storage(view.value)}
        link_view(view, x, self, params)
        return view

    def write_back(
        self, x: Tensor, new: Tensor, *, position: Tensor, axis: int, own: Storage
    ) -> Tensor:
        own.value = overwrite(Tensor(own.value), new).value
        return overwrite(x, scatter_p(x, position, new, axis=axis))

    def numpy(self, x: Array, *, axis: int, **_: Any) -> Array:
        """A view with the right strides."""
        return x[along(axis, slice(1))]


PICK = _Pick()


def picked(x: Tensor, axis: int, position: Tensor) -> Tensor:
    """The view of length 1 along `axis`, at the one element of the int64 vector `position`."""
    return PICK(x, position=copy(position), axis=axis)


def apparent_storage(tensor: Tensor) -> Storage:
    """The storage of `tensor`, or the one that its last pick is taken to have."""
    storage, step = tensor.own_storage(), tensor.step
    while step is not None and step.primitive is not PICK:
        step = step.previous
    return storage if step is None else step.params["own"]

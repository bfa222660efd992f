"""The methods of `paddle.Tensor` that tell or change how its elements are stored."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.autodiff import tensor_state
from oarlock.base import dims
from oarlock.base.dtypes import Array
from oarlock.base.errors import BadIndexError, NoDeviceError
from oarlock.base.state import state
from oarlock.core.tensor import Tensor as EngineTensor, read
from oarlock.core.writes import lend, share
from oarlock.ir.graph import Value
from oarlock.primitives.conversion import stop_gradient, transferred
from oarlock.runtime.device_arrays import DeviceArray
from oarlock.trace.contiguity import is_contiguous
from paddle._core.capsules import DLDeviceType, to_capsule, writable
from paddle._core.following import beside
from paddle._core.handle import require_tensors, unwrap, wrap
from paddle._core.place import Device, Place, PlaceLike, place_of, to_device
from paddle._ops import indexing
from paddle._ops.arguments import ShapeLike
from paddle.tensor import creation, manipulation, views
from paddle.tensor._sparsity import Sparsity

if TYPE_CHECKING:
    from paddle.tensor.tensor import Tensor


_LOCATED = "a tensor's place in memory is read"
_SHARED = "a tensor's memory is shared through DLPack"


def _located(impl: EngineTensor) -> Any:
    """The array that holds the elements now, wherever that is."""
    if state.trace is not None or type(impl.value) is Value:
        read(impl, _LOCATED)
    return impl.refresh().value


def _address(array: Any) -> int:
    if type(array) is not DeviceArray:
        return int(array.ctypes.data)
    return int(array.device.driver.address(array.memory.block.buffer)) + array.offset


def unpickled(array: Array, place: str, stop_gradient: bool) -> Tensor:
    """A tensor on the device that it was pickled from, or on the CPU if that is not here."""
    try:
        to_device(place)
    except NoDeviceError as error:
        warnings.warn(f"A tensor from {place} is put on the CPU. {error}", stacklevel=2)
        place = "cpu"
    return creation.to_tensor(array, None, place, stop_gradient)


class DenseTensor:
    """What `Tensor.get_tensor` gives: the elements alone, for older code to set and read."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._tensor.__array__(dtype, copy)

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def set(self, array: Array, place: PlaceLike | None = None, zero_copy: bool = False) -> None:
        """Give the tensor these elements, whatever their shape and dtype."""
        self._tensor.data = creation.to_tensor(array, place=place or self._tensor.place)

    def _place(self) -> Place:
        return self._tensor.place

    def _is_initialized(self) -> bool:
        return self._tensor._is_initialized()

    def _clear(self) -> None:
        self._tensor._clear()

    def _share_data_with(self, other: DenseTensor) -> DenseTensor:
        self._tensor.data = other._tensor
        return self

    def _slice(self, begin: int, end: int) -> DenseTensor:
        return DenseTensor(self._tensor._slice(begin, end))


class Memory(Sparsity):
    __slots__ = ()

    @property
    def place(self) -> Place:
        return place_of(self._impl.device)

    @property
    def device(self) -> Device:
        return Device(self.place)

    @property
    def is_cuda(self) -> bool:
        return self.place.is_gpu_place()

    def get_device(self) -> int:
        """The number of the tensor's accelerator, or -1 for the CPU."""
        return -1 if self._impl.device is None else int(self._impl.device.index)

    @property
    def layout(self) -> str:
        return "NCHW"

    def is_dense(self) -> bool:
        return True

    def is_sparse(self) -> bool:
        """False: this tensor is dense, and whole in its process."""
        return False

    is_sparse_coo = is_sparse_csr = is_selected_rows = is_dist = is_sparse
    placements = process_mesh = num_shard = None

    def element_size(self) -> int:
        """The bytes of one element."""
        return self._impl.dtype.itemsize

    itemsize = property(element_size)

    def get_strides(self) -> list[Any]:
        """For each axis, how many elements apart in memory its neighbours are."""
        if self.is_contiguous():
            return list(dims.strides(self._impl.shape)[1:])
        return [step // self.itemsize for step in _located(self._impl).strides]

    strides = property(get_strides)

    def stride(self, dim: int | None = None) -> Any:
        """`get_strides`, or one of them."""
        strides = self.strides
        try:
            return strides if dim is None else strides[dim]
        except IndexError:
            raise BadIndexError(f"stride: {self._impl.type} has no axis {dim}.") from None

    def data_ptr(self) -> int:
        """The address of the first element. It holds until the tensor is next written.

        On an XPU it is the handle of an OpenCL buffer, plus the offset into that.
        """
        return _address(_located(self._impl))

    def __dlpack_device__(self) -> tuple[DLDeviceType, int]:
        if (device := self._impl.device) is None:
            return DLDeviceType.kDLCPU, 0
        kind = DLDeviceType.kDLCUDA if device.kind == "gpu" else DLDeviceType.kDLOpenCL
        return kind, int(device.index)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule over the tensor's memory, which both sides may then read and write."""
        impl = self._impl
        if tensor_state.requires_grad(impl):
            raise BufferError("__dlpack__: the tensor needs a gradient. Share its detach().")
        if (dl_device or self.__dlpack_device__())[0] != DLDeviceType.kDLCPU:
            raise BufferError(
                f"__dlpack__: only the host's memory can be shared, and this is on {self.place} or "
                "is wanted on a device. Share its cpu(), or ask for a copy on the CPU."
            )
        if stream not in (None, -1):
            raise AssertionError(f"__dlpack__: the CPU has no streams, but stream is {stream!r}.")
        if state.trace is not None and not state.trace.try_interrupt(_SHARED):
            state.trace.interrupt(_SHARED)
        array, obstacle = read(impl, _SHARED), None
        if impl.device is not None:
            obstacle = f"it is on {self.place}"
        elif copy is None and array.size and min(array.strides, default=0) < 0:
            # PyTorch ends the process when it is given such a capsule.
            obstacle = "it runs backwards"
        elif not copy:
            with state.using(trace=None):
                array = lend(impl)
            if impl.own_storage().value.flags.writeable:
                array = writable(array)
            elif max_version is None or max_version[0] < 1:
                obstacle = "it is read-only, which a capsule from before DLPack 1 cannot say"
        if obstacle and copy is False:
            raise BufferError(f"__dlpack__: copy is False, but a copy is needed, as {obstacle}.")
        return to_capsule(array, max_version, bool(copy or obstacle))

    @property
    def offset(self) -> int:
        """How many bytes into its memory the tensor starts."""
        return self.data_ptr() - _address(self._impl.own_storage().value)

    @property
    def inplace_version(self) -> int:
        """How often the tensor's memory has been written."""
        _located(self._impl)
        return self._impl.own_storage().version

    def is_contiguous(self) -> bool:
        return is_contiguous(self._impl)

    def contiguous(self: Any) -> Tensor:
        """The tensor itself if it is contiguous, and otherwise a copy."""
        return self if self.is_contiguous() else self.clone()

    def _use_gpudnn(self: Any, use_gpudnn: bool) -> Tensor:
        """In Paddle this chooses between cuDNN's kernels and its own. Here there is one kind."""
        return self

    def value(self: Any) -> Tensor:
        return self

    def get_tensor(self: Any) -> DenseTensor:
        return DenseTensor(self)

    def detach(self) -> Tensor:
        """A view that gradients do not flow through."""
        return wrap(stop_gradient(self._impl))

    def detach_(self: Any) -> Tensor:
        """Cut the tensor off from its history."""
        self._impl = stop_gradient(self._impl)
        return self

    @property
    def data(self) -> Tensor:
        """`detach()`. Assigning to it gives this tensor the memory of another."""
        return self.detach()

    @data.setter
    def data(self, source: Tensor) -> None:
        old, new = self._impl, stop_gradient(unwrap(source, "data"))
        if tensor_state.requires_grad(old):
            tensor_state.set_requires_grad(new, True)
            if new.type == old.type:
                # The node has the gradient and the hooks.
                new.node, new.index = old.node, old.index
                if new.device is not old.device and (grad := tensor_state.kept_gradient(new)):
                    tensor_state.keep_gradient(new, transferred(grad, new.device))
        self._impl = new

    def reconstruct_from_(self, other: Tensor) -> None:
        """Take on the memory and the history of another tensor."""
        self._impl = unwrap(other, "reconstruct_from_")

    def _is_shared_buffer_with(self, other: Tensor) -> bool:
        return self._impl.own_storage() is other._impl.own_storage()

    def fill_(self: Any, value: float) -> Tensor:
        """Set every element to `value`."""
        indexing.set_item(self, ..., value)
        return self

    def zero_(self) -> Tensor:
        """Set every element to zero."""
        return self.fill_(0)

    def set_value(self, value: Tensor | Array) -> None:
        """Replace the elements without autograd noticing."""
        with state.using(grad_enabled=False), beside(self):
            indexing.overwrite(self, creation.to_tensor(value), False)

    def copy_(
        self: Any, other: Tensor, blocking: bool = True, non_blocking: bool = False
    ) -> Tensor:
        """Take the elements of `other`, broadcast. No gradient flows back to it."""
        require_tensors("copy_", other)
        with state.using(grad_enabled=False):
            if self.size == 0:
                self.data = wrap(transferred(share(other._impl), self._impl.device))
            else:
                indexing.set_item(self, ..., other)
        return self

    def set_(
        self: Any,
        source: Tensor | None = None,
        shape: ShapeLike = None,
        stride: ShapeLike = None,
        offset: int = 0,
        name: str | None = None,
    ) -> Tensor:
        """Become a view of the memory of `source`, as `as_strided` makes one, or become empty."""
        source = self.new_empty([0]) if source is None else source.detach()
        if shape is not None or stride is not None or offset:
            steps: Any = source.strides if shape is None else dims.strides(tuple(shape))[1:]
            sizes = source.shape if shape is None else shape
            source = views.as_strided(source, sizes, steps if stride is None else stride, offset)
        self.data = source
        return self

    def resize_(
        self: Any, shape: Sequence[int], fill_zero: bool = False, name: str | None = None
    ) -> Tensor:
        """Take on `shape`, keeping as many of the elements as fit. Any others are zero."""
        flat, count = manipulation.flatten(self.detach()), math.prod(shape)
        if count > flat.size:
            flat = manipulation.concat([flat, flat.new_zeros([count - flat.size])])
        self.data = manipulation.reshape(flat[:count], shape)
        return self

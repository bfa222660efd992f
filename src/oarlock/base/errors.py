"""The errors that a user's mistake raises. Each is also the built-in type that Paddle raises."""


class OarlockError(Exception):
    """An error that the op table can prefix with the name of the op that the user called."""

    op = ""

    def __str__(self) -> str:
        message = super().__str__()
        return f"{self.op}: {message}" if self.op else message


class ArgumentError(OarlockError, ValueError):
    """An operand or attribute has the wrong shape, dtype or value."""


class AssertedError(ArgumentError, AssertionError):
    """The same, for a mistake that Paddle finds with an `assert`."""


class PreconditionError(ArgumentError, RuntimeError):
    """The same, for a mistake that Paddle calls a failed precondition."""


class SizeOfOneError(ArgumentError):
    """A size that data decides is 1, where a graph has taken it not to be."""


class PromotionError(OarlockError, TypeError):
    """Two dtypes have no common type."""


class UnsupportedDTypeError(OarlockError, RuntimeError, TypeError):
    """An op is not defined for a dtype. In static mode Paddle raises the last base class."""


class NotATensorError(ArgumentError, TypeError):
    """Something else stands where a tensor must. Likewise."""


class MixedDTypesError(ArgumentError, TypeError):
    """Tensors to be joined differ in dtype. In static mode Paddle raises the last base class."""


class BadIndexError(OarlockError, IndexError, ValueError):
    """An index or axis is out of range. Paddle raises either base class, depending on the op."""


class IntegerDivisionError(OarlockError, ZeroDivisionError):
    """An integer was divided by zero."""


class StaleTensorError(OarlockError, RuntimeError):
    """A tensor was overwritten after the tape had saved it."""


class SpentTapeError(OarlockError, SystemError):
    """A backward pass reached a part of the tape that an earlier pass has released."""


class DeviceError(OarlockError, RuntimeError):
    """A device cannot do what was asked of it."""


class NoDeviceError(DeviceError, ValueError):
    """There is no such device, or the software for it is missing."""


class MixedDevicesError(ArgumentError, RuntimeError):
    """The operands of one op are on different devices."""


class DeviceMemoryError(OarlockError, MemoryError):
    """A device has no room for a tensor."""


class TraceError(OarlockError, RuntimeError):
    """A function did something that cannot be recorded in a graph."""

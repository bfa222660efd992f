"""Computer vision."""

import importlib as _importlib
import typing as _typing

from paddle.vision import ops as ops

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

#: These are imported on first use, as saved models need only `ops`. Their names are here too.
_LATER_MODULES = ("image", "transforms", "models", "datasets")
_ONLY_IN_TRANSFORMS = (
    *("RandomAffine", "RandomErasing", "RandomPerspective"),
    *("affine", "erase", "perspective"),
)

if _typing.TYPE_CHECKING:
    from paddle.vision import (
        datasets as datasets,
        image as image,
        models as models,
        transforms as transforms,
    )
    from paddle.vision.datasets import *
    from paddle.vision.image import get_image_backend, image_load, set_image_backend
    from paddle.vision.models import *
    from paddle.vision.transforms import *
else:

    def _later(name: str) -> object:
        return _importlib.import_module(f"paddle.vision.{name}")

    def __getattr__(name: str) -> object:
        if name in _LATER_MODULES:
            return _later(name)
        if not name.startswith("_") and name not in _ONLY_IN_TRANSFORMS:
            for module in map(_later, _LATER_MODULES):
                if name in module.__all__:
                    return getattr(module, name)
        raise AttributeError(f"module 'paddle.vision' has no attribute {name!r}")

    def __dir__() -> list[str]:
        later = {name for module in map(_later, _LATER_MODULES) for name in module.__all__}
        return sorted({*globals(), *later} - {*_ONLY_IN_TRANSFORMS})

"""What every transform is, and chains of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Any

Keys = Sequence[str] | None


class Compose:
    """Applies `transforms` one after another."""

    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            try:
                data = transform(data)
            except Exception as error:
                error.add_note(f"This was raised by the transform {transform!r}.")
                raise
        return data

    def __repr__(self) -> str:
        steps = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({steps}\n)"


class BaseTransform:
    """A transform of one image, or of a tuple whose parts `keys` name.

    A call stores `_get_params(inputs)` as `params`, then gives each part to `_apply_<key>`. The
    keys that it knows are "image", "coords", "boxes" and "mask", and a subclass may add more.
    Parts past the last key are returned as they came.
    """

    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(self, keys: Keys = None) -> None:
        keys = ("image",) if keys is None else keys
        if isinstance(keys, str) or not isinstance(keys, Sequence):
            raise ValueError(f"keys must be a list or a tuple of names, but is {keys!r}.")
        for key in keys:
            if self._get_apply(key) is None:
                raise NotImplementedError(f"{type(self).__name__} has no method _apply_{key}.")
        self.keys = keys
        self.params: Any = None

    def __call__(self, inputs: Any) -> Any:
        parts = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(parts)
        results = [self._get_apply(key)(part) for key, part in zip(self.keys, parts, strict=False)]
        results += parts[len(results) :]
        return results[0] if len(results) == 1 else tuple(results)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _get_apply(self, key: str) -> Any:
        return getattr(self, f"_apply_{key}", None)

    def _apply_image(self, image: Any, /) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not transform images.")

    def _apply_coords(self, coords: Any, /) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not transform coordinates.")

    def _apply_boxes(self, boxes: Any, /) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not transform boxes.")

    def _apply_mask(self, mask: Any, /) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not transform masks.")

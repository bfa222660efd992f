"""`paddle.ParamAttr`."""

from __future__ import annotations

from typing import Any, TypeAlias

__all__ = ["ParamAttr"]

#: A `ParamAttr`, a name, an initializer, a regularizer, None for the defaults, or False for none.
ParamAttrLike: TypeAlias = Any


class ParamAttr:
    """How a layer should make a parameter, and how optimizers should treat it.

    `learning_rate` is a factor on the optimizer's, and `regularizer` overrides its weight decay.
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Any = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        for label, value, fits, wanted in (
            ("name", name, isinstance(name, str | None), "a string"),
            ("initializer", initializer, initializer is None or callable(initializer), "callable"),
            ("learning_rate", learning_rate, isinstance(learning_rate, int | float), "a number"),
            ("trainable", trainable, isinstance(trainable, bool), "a bool"),
            ("need_clip", need_clip, isinstance(need_clip, bool), "a bool"),
        ):
            if not fits:
                raise TypeError(f"ParamAttr: {label} must be {wanted}, but is {value!r}.")
        if name == "":
            raise ValueError("ParamAttr: the name must not be empty.")
        self.name = name
        self.initializer = initializer
        self.learning_rate = learning_rate
        self.regularizer = regularizer
        self.trainable = trainable
        self.do_model_average = do_model_average
        self.need_clip = need_clip

    @staticmethod
    def _to_attr(arg: ParamAttrLike) -> Any:
        """The `ParamAttr` that `arg` is short for. False stays False, and a list stays a list."""
        if isinstance(arg, ParamAttr) or arg is False:
            return arg
        if arg is None or arg is True:
            return ParamAttr()
        if isinstance(arg, list | tuple):
            return [ParamAttr._to_attr(item) for item in arg]
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        # Both classes lie above this module, so they are known by name.
        ancestors = {kind.__name__ for kind in type(arg).__mro__}
        if "Initializer" in ancestors:
            return ParamAttr(initializer=arg)
        if "WeightDecayRegularizer" in ancestors:
            return ParamAttr(regularizer=arg)
        raise TypeError(
            "A parameter's attr must be a ParamAttr, a name, an initializer, a regularizer, "
            f"a bool or None, but is {type(arg).__name__}."
        )

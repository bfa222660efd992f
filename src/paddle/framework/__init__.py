"""What a program sets up and asks about: dtypes, places, flags and modes."""

from paddle.framework.param_attr import ParamAttr as ParamAttr

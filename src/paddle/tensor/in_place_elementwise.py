"""The forms of elementwise functions that write the result into their first argument."""

from __future__ import annotations

from paddle.tensor import cumulative, logic, math, ops, pointwise, special, trigonometry
from paddle.tensor._results import in_place_form

__all__ = [
    "abs_",
    "acos_",
    "acosh_",
    "asin_",
    "asinh_",
    "atan_",
    "atanh_",
    "bitwise_and_",
    "bitwise_invert_",
    "bitwise_left_shift_",
    "bitwise_not_",
    "bitwise_or_",
    "bitwise_right_shift_",
    "bitwise_xor_",
    "copysign_",
    "cos_",
    "cosh_",
    "cumsum_",
    "digamma_",
    "div_",
    "divide_",
    "equal_",
    "erf_",
    "expm1_",
    "floor_divide_",
    "floor_mod_",
    "frac_",
    "gammainc_",
    "gammaincc_",
    "gammaln_",
    "gcd_",
    "greater_equal_",
    "greater_than_",
    "hypot_",
    "i0_",
    "lcm_",
    "ldexp_",
    "less_",
    "less_equal_",
    "less_than_",
    "lgamma_",
    "log1p_",
    "log2_",
    "log10_",
    "log_",
    "logical_and_",
    "logical_not_",
    "logical_or_",
    "logical_xor_",
    "logit_",
    "mod_",
    "multigammaln_",
    "nan_to_num_",
    "neg_",
    "not_equal_",
    "polygamma_",
    "pow_",
    "remainder_",
    "sin_",
    "sinc_",
    "sinh_",
    "square_",
    "tan_",
    "tanh_",
    "trunc_",
]

abs_ = in_place_form(ops.abs)
ceil_ = in_place_form(ops.ceil)
cos_ = in_place_form(ops.cos)
erf_ = in_place_form(ops.erf)
exp_ = in_place_form(ops.exp)
expm1_ = in_place_form(ops.expm1)
floor_ = in_place_form(ops.floor)
log_ = in_place_form(ops.log)
log1p_ = in_place_form(ops.log1p)
neg_ = in_place_form(ops.neg)
reciprocal_ = in_place_form(ops.reciprocal)
round_ = in_place_form(ops.round)
rsqrt_ = in_place_form(ops.rsqrt)
sigmoid_ = in_place_form(ops.sigmoid)
sin_ = in_place_form(ops.sin)
sqrt_ = in_place_form(ops.sqrt)
square_ = in_place_form(ops.square)
tanh_ = in_place_form(ops.tanh)
trunc_ = in_place_form(ops.trunc)

acos_ = in_place_form(trigonometry.acos)
acosh_ = in_place_form(trigonometry.acosh)
asin_ = in_place_form(trigonometry.asin)
asinh_ = in_place_form(trigonometry.asinh)
atan_ = in_place_form(trigonometry.atan)
atanh_ = in_place_form(trigonometry.atanh)
cosh_ = in_place_form(trigonometry.cosh)
hypot_ = in_place_form(trigonometry.hypot)
sinh_ = in_place_form(trigonometry.sinh)
tan_ = in_place_form(trigonometry.tan)

digamma_ = in_place_form(special.digamma)
erfinv_ = in_place_form(special.erfinv)
gammainc_ = in_place_form(special.gammainc)
gammaincc_ = in_place_form(special.gammaincc)
gammaln_ = in_place_form(special.gammaln)
i0_ = in_place_form(special.i0)
lgamma_ = in_place_form(special.lgamma)
logit_ = in_place_form(special.logit)
multigammaln_ = in_place_form(special.multigammaln)
polygamma_ = in_place_form(special.polygamma)
sinc_ = in_place_form(special.sinc)

copysign_ = in_place_form(pointwise.copysign)
frac_ = in_place_form(pointwise.frac)
gcd_ = in_place_form(pointwise.gcd)
lcm_ = in_place_form(pointwise.lcm)
ldexp_ = in_place_form(pointwise.ldexp)
lerp_ = in_place_form(pointwise.lerp)
log10_ = in_place_form(pointwise.log10)
log2_ = in_place_form(pointwise.log2)
nan_to_num_ = in_place_form(pointwise.nan_to_num)

clip_ = in_place_form(math.clip)
divide_ = in_place_form(math.divide)
floor_divide_ = in_place_form(math.floor_divide)
pow_ = in_place_form(math.pow)
remainder_ = in_place_form(math.remainder)

cumsum_ = in_place_form(cumulative.cumsum, may_flatten=True)

bitwise_and_ = in_place_form(logic.bitwise_and)
bitwise_left_shift_ = in_place_form(logic.bitwise_left_shift)
bitwise_not_ = in_place_form(logic.bitwise_not)
bitwise_or_ = in_place_form(logic.bitwise_or)
bitwise_right_shift_ = in_place_form(logic.bitwise_right_shift)
bitwise_xor_ = in_place_form(logic.bitwise_xor)
equal_ = in_place_form(logic.equal)
greater_equal_ = in_place_form(logic.greater_equal)
greater_than_ = in_place_form(logic.greater_than)
less_equal_ = in_place_form(logic.less_equal)
less_than_ = in_place_form(logic.less_than)
logical_and_ = in_place_form(logic.logical_and)
logical_not_ = in_place_form(logic.logical_not)
logical_or_ = in_place_form(logic.logical_or)
logical_xor_ = in_place_form(logic.logical_xor)
not_equal_ = in_place_form(logic.not_equal)

bitwise_invert_ = bitwise_not_
clamp_ = clip_
div_ = divide_
floor_mod_ = mod_ = remainder_
less_ = less_than_

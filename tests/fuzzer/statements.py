"""The forms of statements. `drawing.Blanks` fills in what stands in braces.

A form is drawn blindly, and kept if eager code can run it. One that has no `=` and does not end
in `;` is an expression, whose value gets a new name.
"""


def _calls(module, names, arguments):
    return [f"{module}.{name}({arguments})" for name in names.split()]


def _operators(names):
    return [f"{{x}} {name} {{operand}}" for name in names.split()]


#: How often each kind is drawn. The last two need a program that has a use for them.
WEIGHTS = {
    "arithmetic": 8,
    "elementary": 3,
    "logic": 3,
    "cast": 2,
    "complex": 0.5,
    "reduction": 3,
    "order": 0.7,
    "normalization": 1,
    "dense": 1.3,
    "view": 5,
    "movement": 2.5,
    "indices": 1.5,
    "write": 3,
    "found size": 0.7,
    "random": 0.7,
    "gradient": 0,
    "read": 0,
}
FORMS = {
    "arithmetic": [
        *_operators("+ + + - - * * * / / // %"),
        *("{number} - {x}", "{number} / {x}", "{y} - {x}", "{x} * {y} + {z}", "{x} + {other}"),
        *("{x} ** 2", "{x} ** {number}", "{x} * {x}.shape[{axis}]", "-{x}"),
        *_calls("paddle", "maximum minimum fmax copysign", "{x}, {y}"),
        *_calls("paddle", "abs sign square floor ceil trunc round reciprocal sqrt", "{x}"),
        *("paddle.clip({x}, -1, 1)", "paddle.scale({x}, 2.0, 1.0)"),
        "paddle.lerp({x}, {y}, 0.3)",
    ],
    "elementary": [
        *_calls("paddle", "exp exp expm1 log log1p log2 tanh tanh erf sin cos rsqrt", "{x}"),
        *_calls("paddle", "tan atan asinh sinh acos", "{x}"),
        *_calls("paddle", "atan2 hypot logaddexp pow", "{x}, {y}"),
        *_calls("F", "relu relu gelu silu sigmoid softplus leaky_relu hardswish elu", "{x}"),
    ],
    "logic": [
        *_operators("< <= == != > & | ^"),
        *["paddle.where({mask}, {x}, {y})"] * 5,
        *("~{x}", "{x} << 2", "{x} >> 1", "paddle.masked_fill({x}, {mask}, {number})"),
        *_calls("paddle", "logical_and logical_xor", "{x}, {y}"),
        *_calls("paddle", "logical_not isnan isfinite nan_to_num signbit tril triu", "{x}"),
    ],
    "cast": [
        *["{x}.astype({dtype})"] * 3,
        "{x}.astype({dtype}).astype({x}.dtype)",
    ],
    "complex": [
        *_calls("paddle", "real imag conj angle as_real as_complex", "{x}"),
        *["paddle.complex({x}, {y})"] * 2,
    ],
    "reduction": [
        *_calls(
            "paddle",
            "sum sum sum mean mean max min amax prod all any var std logsumexp nansum",
            "{x}, axis={axes}, keepdim={flag}",
        ),
        *_calls("paddle", "argmax argmin", "{x}, axis={axis}, keepdim={flag}"),
        *("{x}.sum()", "{x}.mean()", "paddle.linalg.norm({x}, axis={axis})"),
        *[f"{{x}} - {{x}}.{name}({{axes}}, keepdim=True)" for name in ("mean", "max", "sum")],
    ],
    "order": [
        *_calls("paddle", "cumsum cumsum cumprod sort argsort logcumsumexp", "{x}, {axis}"),
        *("paddle.topk({x}, 2, {axis})[{bit}]", "paddle.cummax({x}, {axis})[{bit}]"),
    ],
    "normalization": [
        *_calls("F", "softmax softmax log_softmax", "{x}, {axis}"),
        *("F.layer_norm({x}, {x}.shape[{axis}:])", "F.normalize({x}, axis={axis})"),
        *("F.instance_norm({x})", "F.group_norm({x}, 1)", "F.mse_loss({x}, {y})"),
        "F.cross_entropy({x}, paddle.argmax({y}, -1))",
    ],
    "dense": [
        *["{x} @ {other}", "paddle.matmul({x}, {y}, transpose_y=True)"] * 2,
        *("paddle.matmul({x}, {y}, transpose_x=True)", "F.linear({x}, {other}, {other})"),
        *["F.conv2d({image}, {filters}, padding={bit}, stride={step}, dilation={step})"] * 2,
        "F.conv2d({image}, {depthwise}, padding=1, stride={step}, groups=2)",
        "F.conv2d_transpose({image}, {filters}, stride={step})",
        *_calls("F", "max_pool2d avg_pool2d", "{image}, 2, {step}, {bit}"),
        "F.interpolate({image}, scale_factor=2, mode='bilinear')",
        "F.scaled_dot_product_attention({image}, {image}, {image}, is_causal={flag})",
    ],
    "view": [
        *["{x}[{window}]"] * 5,
        *["{x}.transpose({permutation})", "{x}.reshape({regrouped})"] * 3,
        *("{x}.reshape({other}.shape)", "{x}.flatten()", "{x}.unsqueeze({axis})"),
        "{x}.detach()",
        *("{x}.squeeze({axis})", "{x}.expand({other}.shape)", "{x}.diagonal()", "{x}.T"),
        *("paddle.chunk({x}, 2, {axis})[{bit}]", "{x}.unfold({axis}, 2, {step})"),
        "{x}[{turn}]",
    ],
    "movement": [
        *_calls("paddle", "concat concat stack", "[{x}, {y}], {axis}"),
        *("paddle.concat([{y}, {x}, {z}], {axis})", "{x}.flip({axes})", "{x}.clone()"),
        *("{x}.tile({repeats})", "{x}.roll({shift}, {axis})", "{x}.contiguous()"),
        *("F.pad({x}, {widths}, value={number})", "{x}.repeat_interleave(2, {axis})"),
        *("paddle.full_like({x}, {number})", "paddle.arange({x}.shape[-1]).astype({x}.dtype)"),
    ],
    "indices": [
        *_calls("paddle", "gather index_select", "{x}, positions, {axis}"),
        *("{x}[positions]", "{x}[..., positions]", "{x}[count % {x}.shape[0]]"),
        "paddle.take_along_axis({x}, paddle.argmax({y}, {axis}, True), {axis})",
        "paddle.put_along_axis({x}, paddle.argmin({y}, {axis}, True), 2, {axis}, 'add')",
        "paddle.index_add({x}, positions.abs(), 0, {y}[positions])",
        "paddle.scatter({x}, positions.abs(), {y}[positions], overwrite={flag})",
        *("F.embedding(positions.abs(), {x})", "F.one_hot(positions.abs(), 3)"),
    ],
    "write": [
        *["{x}[{window}] = {number}", "{x}[{window}] = {y}[{window}]"] * 2,
        *("{x}[{window}] = {y}", "{x}[{window}] += {number}", "{x}[{window}] *= {y}[{window}]"),
        *("{x}[{mask}] = {number}", "{x}[positions] = {y}[positions]"),
        "{x}[{turn}] = {number}",
        *("{x}[{turn}][..., 0] = {number}", "{x}[count % {x}.shape[0]].add_({y}[0]);"),
        *("{x}.unsqueeze_(0);", "{x}.flatten_();"),
        *("{x} += {y}", "{x}.add_({y});", "{x}.multiply_({y});", "{x}.subtract_({y});"),
        *("{x}.scale_(2.0);", "{x}.clip_(-1, 1);", "{x}.zero_();", "{x}.tanh_();"),
        *("paddle.assign({y}, {x});", "{x}.masked_fill_({mask}, 2);"),
        *("with paddle.no_grad(): {x}.add_({y});", "with paddle.no_grad(): {x}[{window}] = 1"),
    ],
    "found size": [
        *("{x}[{mask}]", "paddle.masked_select({x}, {mask})", "paddle.nonzero({mask})"),
        *("{x}[:count]", "{x}[..., count:]", "paddle.unique({x})", "paddle.arange(count)"),
    ],
    "random": [
        *("{x} + paddle.rand({x}.shape).astype({x}.dtype)", "paddle.randn({x}.shape)"),
        *("paddle.randint(-3, 4, {x}.shape)", "F.dropout({x}, 0.3)", "{x}.uniform_();"),
        "paddle.bernoulli(paddle.full({x}.shape, 0.5))",
        "{x}[paddle.randperm({x}.shape[0])]",
    ],
    "gradient": [
        "paddle.grad({x}, {source}, {x}, retain_graph=True, create_graph={flag})[0]",
        "paddle.grad({x}.sum(), {source}, create_graph=True)[0]",
    ],
    "read": [
        *("{x}.numpy();", "{x} * int(count)", "{x} + len({x}.tolist())"),
    ],
}

CONDITIONS = [
    *("{x}.sum() > 0", "{mask}.any()", "not {mask}.all()", "count > 1", "count % 2 == 0"),
    *("count > 0 and {mask}.any()", "count == 0 or {x}.max() > 1", "{x}.shape[{axis}] > 2"),
    *("paddle.shape({x})[{axis}] > 2", "paddle.numel({x}) == 0"),
]
#: How a branch or a loop hands `{x}` on to the outer variable `{y}`.
CARRIERS = ["{y} = {y} + {x}", "{y} = {x} - {y}", "{y} = {x}", "{y}[...] = {x}"]
SUMMARY = "{y} = {y} + {x}.sum().astype({y}.dtype)"

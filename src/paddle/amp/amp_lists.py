"""Which ops of the table run in 16 bits under mixed precision, and which in float32."""

from collections.abc import Iterable

from paddle._ops.table import OPS


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Heavy ops that add up in float32 whatever their operands.
_WHITE = _names(
    "conv1d conv2d einsum flash_attn linear matmul max_pool1d_with_index max_pool2d_with_index"
)

#: Ops whose gradients add many terms into one element.
_ALWAYS_BLACK = _names(
    "bicubic_interp bilinear_interp embedding linear_interp nearest_interp scatter trilinear_interp"
)

#: Ops that overflow, or lose too much, in 16 bits.
_BLACK = _ALWAYS_BLACK | _names(
    """acos asin atanh cosh cumprod cumsum dist erfinv exp expm1 group_norm huber_loss layer_norm
    log log10 log2 log_softmax mean nll_loss p_norm pow prod reciprocal rsqrt
    sigmoid_cross_entropy_with_logits sinh softmax softmax_with_cross_entropy softplus square sum
    tan tanh_shrink"""
)

#: How many operands are cast, if not all. The rest are parameters, running statistics and masks.
CAST_OPERANDS = {
    **dict.fromkeys(_names("batch_norm group_norm instance_norm layer_norm"), 1),
    "flash_attn": 3,
}

#: Never cast: views, writes, and ops that are told their dtype. Nor is one whose name ends in "_".
UNCAST = _names(
    """arange as_complex as_real as_strided assign cast complex diagonal flatten full linspace
    logspace moveaxis narrow reshape set_value slice squeeze swap_axes tensor_unfold to_tensor
    transpose unbind unflatten unsqueeze view_dtype view_shape"""
)

#: Paddle's other names for ops, which custom lists often have.
_SYNONYMS = {
    "cross_entropy": "softmax_with_cross_entropy",
    "cross_entropy2": "softmax_with_cross_entropy",
    "cross_entropy_with_softmax": "softmax_with_cross_entropy",
    "depthwise_conv2d": "conv2d",
    "elementwise_add": "add",
    "elementwise_div": "divide",
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
    "elementwise_mul": "multiply",
    "elementwise_pow": "pow",
    "elementwise_sub": "subtract",
    "lookup_table": "embedding",
    "mul": "matmul",
    "pnorm": "p_norm",
    "scaled_dot_product_attention": "flash_attn",
    "swish": "silu",
    "sync_batch_norm": "batch_norm",
}

#: Ops that Paddle computes with another, so that a custom list which names that one means both.
_FOLLOWERS = {"conv2d": "conv1d", "matmul": "linear", "pool2d": "pool1d"}


def white_list() -> dict[str, dict[str, set[str]]]:
    """By dtype and level, the ops that run in 16 bits."""
    return _by_dtype({"OD": _WHITE, "O1": _WHITE, "O2": _WHITE})


def black_list() -> dict[str, dict[str, set[str]]]:
    """By dtype and level, the ops that run in float32."""
    return _by_dtype({"OD": frozenset(), "O1": _BLACK, "O2": _ALWAYS_BLACK})


def _by_dtype(levels: dict[str, frozenset[str]]) -> dict[str, dict[str, set[str]]]:
    return {
        dtype: {level: set(names) for level, names in levels.items()}
        for dtype in ("float16", "bfloat16")
    }


def lists_for(
    level: str, custom_white: Iterable[str], custom_black: Iterable[str]
) -> tuple[frozenset[str], frozenset[str]]:
    """The white and the black list of a level, once the user's have had their say."""
    if isinstance(custom_white, str) or isinstance(custom_black, str):
        raise TypeError("auto_cast: a custom list must be a collection of names, but is a str.")
    given_white, given_black = set(custom_white), set(custom_black)
    if both := given_white & given_black:
        raise ValueError(f"auto_cast: {sorted(both)} must not be on both custom lists.")
    white, black = set(map(_table_name, given_white)), set(map(_table_name, given_black))
    for names, others in ((white, black), (black, white)):
        names |= {_FOLLOWERS[name] for name in names & _FOLLOWERS.keys()} - others
    usual_black = {"O1": _BLACK, "O2": _ALWAYS_BLACK}.get(level, frozenset())
    return (_WHITE | white) - black, (usual_black - white) | black


def _table_name(name: str) -> str:
    if name in OPS:
        return name
    name = name.removesuffix("_v2").removeprefix("reduce_")
    return _SYNONYMS.get(name, name)

"""How each PIR op is a legacy op type.

A line has the op's name, and then the slot or attribute that each of its operands is, in order, or
`-` for one that has no effect. A word `a=b` says that the attribute `a` is called `b`, and `a=`
that it has no effect. The type is the one that `paddle._C_ops` has under the name, unless
`name:type` gives another. The results are the type's outputs in order, unless they are listed after
`->`. Ops that are alike share a line, with commas between their names.

An op with no line takes the inputs in the order of `paddle._C_ops`, and renames nothing. One whose
name ends with `_` works in place, and is otherwise the op without it.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paddle._legacy.calls import kernels
from paddle._legacy.table import LegacyOp, op_types

_LINES = """
adam,adamw Param Grad LearningRate Moment1 Moment2 Moment2Max Beta1Pow Beta2Pow MasterParam \
    SkipUpdate beta1 beta2 epsilon
addmm Input X Y beta=Beta alpha=Alpha
affine_grid Theta output_shape
all,any,amax,amin X axis=dim keepdim=keep_dim
allclose,isclose Input Other rtol atol
argmax,argmin,cumsum,reverse X axis
assign_value_:assign_value -
batch_norm,sync_batch_norm X Mean Variance Scale Bias data_format=data_layout
bincount X Weights minlength
cast X dtype=out_dtype
clip X min max
collect_fpn_proposals MultiLevelRois MultiLevelScores MultiLevelRoIsNum post_nms_topn=post_nms_topN
concat X axis
conv2d_transpose,depthwise_conv2d_transpose Input Filter output_size
conv2d_transpose_bias Input Filter Bias output_size
crop X shape offsets
cross X Y axis=dim
depend:assign X -
depthwise_conv2d_bias:conv2d Input Filter Bias
depthwise_conv3d_bias:conv3d Input Filter Bias
dropout X Seed dropout_prob p=dropout_prob mode=dropout_implementation
eigvalsh X uplo=UPLO
embedding Ids W sparse=
empty,gaussian,randint shape
empty_like:fill_any_like,zeros_like:fill_any_like X
expand,legacy_reshape,reshape X shape
exponential X lam=lambda
eye num_rows num_columns
fake_quantize_range_abs_max X InScale Iter
fill,full_like X value
flatten X
frobenius_norm X dim
full_int_array:assign_value value=values
full_with_tensor:fill_constant ValueTensor shape
gather X Index axis
generate_proposals Scores BboxDeltas ImShape Anchors Variances pre_nms_top_n=pre_nms_topN \
    post_nms_top_n=post_nms_topN
group_norm X Scale Bias data_format=data_layout
increment X value=step
index_select X Index axis=dim
leaky_relu X negative_slope=alpha
legacy_matmul X Y transpose_x=transpose_X transpose_y=transpose_Y
lstsq X Y rcond
lu X pivot=pivots
matmul X Y transpose_x=trans_x transpose_y=trans_y
matrix_rank_tol:matrix_rank X TolTensor
max,mean,min,prod X dim keepdim=keep_dim
max_pool2d_with_index,max_pool3d_with_index,pool3d X kernel_size=ksize
memcpy:assign,memcpy_d2h:assign,memcpy_h2d:assign X dst_place_type=
mish X lambda=threshold
multinomial X num_samples
nearest_interp,linear_interp,bilinear_interp,trilinear_interp,bicubic_interp,interp_antialias \
    X OutSize SizeTensor Scale data_format=data_layout
nms Boxes threshold=iou_threshold
one_hot X depth
pad X pad_value
pad3d X paddings pad_value=value
pool2d X ksize
pow X y=factor
put_along_axis Input Index Value axis=Axis reduce=Reduce include_self=Include_self
repeat_interleave X repeats=Repeats axis=dim
repeat_interleave_with_tensor_index:repeat_interleave X RepeatsTensor axis=dim
rnn Input PreState WeightList SequenceLength -
roll X shifts
scale X scale
sequence_mask X maxlen max_len=maxlen
set_value Input starts ends steps
set_value_with_tensor:set_value Input ValueTensor starts ends steps
slice Input starts ends
softshrink X threshold=lambda
split X sections axis
split_with_num:split X axis
squeeze,unsqueeze X axes
strided_slice Input starts ends strides
sum X dim dtype=out_dtype keepdim=keep_dim
take_along_axis Input Index axis=Axis
tile X repeat_times
topk X k
trans_layout:transpose X perm=axis
transpose X perm=axis
uniform shape min max
unpool X Indices output_size padding=paddings
view_shape:reshape X dims=shape
zeros:fill_constant
"""
#: An operand that has no effect.
IDLE = "-"


class Signature(NamedTuple):
    op: LegacyOp
    #: The input slot or the attribute of `op` that each operand is, or `IDLE`.
    operands: Sequence[str]
    #: The attributes that `op` has another name for. "" stands for no effect.
    renamed: Mapping[str, str]
    #: The output slot that each result is. The PIR op may have fewer.
    results: Sequence[str]


@functools.cache
def _lines() -> Mapping[str, str]:
    found: dict[str, str] = {}
    for heads, _, rest in (line.partition(" ") for line in _LINES.strip().splitlines()):
        found |= {head.partition(":")[0]: f"{head} {rest}" for head in heads.split(",")}
    return found


def signature_of(name: str) -> Signature | None:
    name = name if name in _lines() else name.removesuffix("_")
    words, _, results = _lines().get(name, "").partition("->")
    head, *parts = words.split() or [""]
    type = head.partition(":")[2]
    if (op := op_types()[type] if type else kernels().get(name)) is None:
        return None
    operands = [x for x in parts if "=" not in x]
    return Signature(
        op,
        operands if head else [x for x in op.kernel_arguments if x in op.inputs],
        dict(part.split("=") for part in parts if "=" in part),
        results.split() or list(op.outputs),
    )

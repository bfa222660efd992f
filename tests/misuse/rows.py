"""The valid calls: the op database's, the legacy ops', and one for every other function."""

import copy

import numpy as np

import legacy_ops.rows
import paddle
from op_database import Case, Refused, index, mask, positive, real, unit, values
from op_database.case import mapped
from op_database.discovery import ROWS as DATABASE

ROWS = {name: case for name, case in DATABASE.items() if not isinstance(case, Refused)}


def add(prefix, names, *args, **kwargs):
    """Rows with no reference. They are not compiled whole, unless `reads=False`."""
    case = Case(names, None, *args, **{"reads": True} | kwargs)
    for name in names.split():
        number = 1 + sum(row.name == prefix + name for row in ROWS.values())
        row = ROWS[f"misuse-{prefix}{name}-{number}"] = copy.copy(case)
        row.name, row.writes = prefix + name, case.writes or (name[-1] == "_" and name[-2] != "_")


def longs(*elements):
    return values(elements, "int64")


def ints(*elements):
    return values(elements, "int32")


def dense(result):
    return result.to_dense() if isinstance(result, paddle.Tensor) and result.is_sparse() else result


def on_sparse(forms):
    """A `via` that converts leading arguments: `o` to COO, `r` to CSR, `v` to COO of vectors."""

    def converted(x, form):
        if form == "." or not isinstance(x, paddle.Tensor):
            return x
        return x.to_sparse_csr() if form == "r" else x.to_sparse_coo(x.ndim - (form == "v"))

    def via(op, *args, **kwargs):
        args = *map(converted, args, forms), *args[len(forms) :]
        is_method = op is getattr(paddle.Tensor, op.__name__, None)
        return dense((getattr(type(args[0]), op.__name__) if is_method else op)(*args, **kwargs))

    return via


def used(op, *args):
    """A sparse tensor's positions reach native code in a product."""
    x = op(*args)
    return paddle.sparse.matmul(x, paddle.ones([4, 2], x.dtype)), x.to_dense()


def written(op, x, *args):
    op(x, *args)
    return x


def add_legacy(name, row):
    def via(_, inputs, attributes):
        from paddle._legacy.table import lookup  # noqa: PLC0415

        slots = {slot: legacy_ops.listed(held) for slot, held in inputs.items()}
        return list(lookup(row.type).run(slots, attributes).values())

    inputs = mapped(lambda x: values(x, x.dtype.name), np.ndarray, row.inputs)
    options = {"via": via, "reads": True, "derivatives": int(bool(row.grad)), "random": True}
    ROWS[f"legacy-{name}"] = Case(f"legacy.{row.type}", None, inputs, row.attrs, **options)


for _name, _row in legacy_ops.ROWS.items():
    if not _row.lengths:
        add_legacy(_name, _row)

# fmt: off
X, SQUARE, ROW, CUBE = real(3, 4), real(4, 4), real(4), real(2, 3, 4)
WHOLE = real(3, 4, low=1, dtype="int64")

T = "Tensor."
add(T, "__add__ __sub__ __mul__ __truediv__ __div__ __floordiv__ __mod__ __pow__ __radd__ __rsub__ "
    "__rmul__ __rtruediv__ __rdiv__ __rfloordiv__ __rmod__ __rpow__ __eq__ __ne__ __lt__ __le__ "
    "__gt__ __ge__ div_ sub_ mod_ floor_mod_ less_ type_as", X, positive(3, 4), reads=False)
add(T, "__and__ __or__ __xor__ __lshift__ __rshift__ __rand__ __ror__ __rxor__ __rlshift__ "
    "__rrshift__", WHOLE, WHOLE, reads=False)
add(T, "__matmul__ __rmatmul__", SQUARE, SQUARE, reads=False)
add(T, "bitwise_invert_", WHOLE)
add(T, "bfloat16 bool byte cdouble cfloat char complex128 complex64 contiguous cpu detach detach_ "
    "dim double element_size float float16 float32 float64 get_strides half int int16 int32 int64 "
    "int8 is_complex is_contiguous is_floating_point is_integer long ndimension numpy short tolist "
    "uint8 to_sparse_csr __len__ __repr__ __array__", X, derivatives=0)
add(T, "__bool__ __int__ __float__ __complex__ item", real(1))
add(T, "item stride to_sparse_coo", X, 1, derivatives=0)
add(T, "astype to", X, "float64", reads=False)
add(T, "clamp_", X, -1.0, 1.0)
add(T, "copy_ set_value is_same_shape", real(3, 4, grad=False), real(3, 4, grad=False))
add(T, "new_empty new_ones new_zeros resize_", real(3, 4, grad=False), [2, 5])
add(T, "new_full", X, [2, 5], 1.5)
add(T, "set_", real(2, grad=False), real(12, grad=False), [2, 3], [4, 1], 4)
add(T, "top_p_sampling", unit(2, 5, grad=False), unit(2, 1, grad=False))
for key in (1, (1, 2), [0, 2], index(3, 2), (index(3, 2), index(4, 2)), (slice(None), index(4, 4))):
    add(T, "__getitem__", SQUARE, key, reads=False)
    add(T, "__setitem__", SQUARE, key, real(1), via=written, writes=True, reads=False)
add(T, "__getitem__", X, mask(3, 4))
add(T, "__setitem__", X, mask(3), real(4), via=written, writes=True)
add(T, "__getitem__", X, [0, 3, 2], via=lambda op, x, ends: op(x, slice(*ends)), reads=False)
add(T, "coalesce indices values nnz to_dense sparse_dim dense_dim", X, via=on_sparse("o"))
add(T, "crows cols", X, via=on_sparse("r"))
add("", "broadcast_shape broadcast_shapes", [3, 1], [1, 4])
add("", "create_parameter", [3, 4], "float32")

S = "sparse."
add(S, "abs asin asinh atan atanh coalesce deg2rad expm1 isnan log1p neg rad2deg sin sinh sqrt "
    "square tan tanh nn.functional.relu nn.functional.relu6", unit(3, 4), via=on_sparse("o"))
add(S, "pow nn.functional.leaky_relu", X, 2.0, via=on_sparse("o"))
add(S, "cast", X, "int32", "float64", via=on_sparse("o"))
add(S, "pca_lowrank", X, 2, True, 2, via=on_sparse("o"))
for form in "or":
    add(S, "add subtract multiply divide is_same_shape", X, X, via=on_sparse(form * 2))
    add(S, "matmul", X, SQUARE, via=on_sparse(form))
    add(S, "matmul", CUBE, real(2, 4, 2), via=on_sparse(form * 2))
    add(S, "mv", X, ROW, via=on_sparse(form))
    add(S, "addmm", X, X, SQUARE, 0.5, 2.0, via=on_sparse("." + form))
    add(S, "mask_as", X, X, via=on_sparse("." + form))
    add(S, "masked_matmul", X, SQUARE, X, via=on_sparse(".." + form))
    add(S, "reshape", X, [2, 6], via=on_sparse(form))
    add(S, "transpose", X, [1, 0], via=on_sparse(form))
    add(S, "slice", X, [0, 1], [1, 0], [3, 2], via=on_sparse(form))
    add(S, "sum nn.functional.softmax", X, -1, via=on_sparse(form))
add(S, "sparse_coo_tensor", longs([0, 1, 2], [1, 3, 0]), real(3), [3, 4], via=used)
add(S, "sparse_csr_tensor", longs(0, 1, 1, 3), longs(1, 0, 3), real(3), [3, 4], via=used)
S += "nn.functional."
add(S, "conv2d subm_conv2d subm_conv2d_igemm", real(1, 4, 4, 2), real(3, 3, 2, 2), real(2), 1, 1, 1,
    1, via=on_sparse("v"))
add(S, "conv3d subm_conv3d subm_conv3d_igemm", real(1, 3, 3, 3, 2), real(3, 3, 3, 2, 2), real(2),
    1, 1, 1, 1, via=on_sparse("v"))
add(S, "max_pool3d", real(1, 3, 3, 3, 2), 2, 1, 0, via=on_sparse("v"))
HEADS = real(1, 2, 3, 4)
add(S, "attention", HEADS, HEADS, HEADS, real(2, 3, 3), real(1, 3), real(3, 3),
    via=on_sparse("...r"))

G, I = "geometric.", "incubate."  # noqa: E741
EDGES = longs(0, 1, 2, 0), longs(1, 2, 1, 0)
GRAPH, NODES = (longs(1, 2, 0, 2, 0), longs(0, 2, 4, 5)), longs(0, 2)
for prefix in (G, I):
    add(prefix, "segment_sum segment_mean segment_min segment_max", X, longs(0, 0, 2))
add("", "geometric.send_u_recv incubate.graph_send_recv", X, *EDGES, "max")
add(G, "send_ue_recv", X, SQUARE, *EDGES)
add(G, "send_uv", X, X, *EDGES)
add("", "geometric.reindex_graph incubate.graph_reindex", NODES, longs(8, 0, 4), ints(2, 1))
add(G, "reindex_heter_graph", NODES, [longs(8, 0, 4)] * 2, [ints(2, 1)] * 2)
add("", "geometric.sample_neighbors incubate.graph_sample_neighbors", *GRAPH, NODES, sample_size=1)
add(G, "weighted_sample_neighbors", *GRAPH, unit(5), NODES, 1)
add(I, "identity_loss", X, 1, reads=False)
add(I, "softmax_mask_fuse", real(2, 2, 3, 3), real(2, 1, 3, 3), reads=False)
add(I, "softmax_mask_fuse_upper_triangle", real(2, 2, 3, 3), reads=False)

I += "nn.functional."  # noqa: E741
add(I, "fused_linear fused_matmul_bias fused_linear_activation", X, SQUARE, ROW, reads=False)
add(I, "batched_gemm", real(5, 4), real(2, 4, 3), [2, 3], reads=False)
add(I, "fast_ln", X, ROW, ROW, reads=False)
add(I, "fast_rms_norm fused_rms_norm_ext fused_bias_act", X, ROW, reads=False)
add(I, "fused_layer_norm fused_rms_norm", X, ROW, ROW, 1e-5, bias=ROW, residual=X, reads=False)
add(I, "fused_bias_dropout_residual_layer_norm", X, X, ROW, ROW, ROW, reads=False)
add(I, "fused_dropout_add", X, X, reads=False)
add(I, "fused_dot_product_attention", HEADS, HEADS, HEADS, reads=False)
add(I, "fused_feedforward", CUBE, real(4, 6), real(6, 4), real(6), ROW, reads=False)
add(I, "fused_multi_head_attention", CUBE, real(3, 2, 2, 4), SQUARE, reads=False)
add(I, "fused_multi_transformer", CUBE, [ROW], [ROW], [real(3, 2, 2, 4)], [real(3, 2, 2)], [SQUARE],
    [ROW], [ROW], [ROW], [SQUARE], [ROW], [SQUARE], [ROW])
TABLE = real(1, 2, 1, 4)
add(I, "fused_partial_rope", HEADS, TABLE, TABLE, reads=False)
add(I, "fused_rotary_position_embedding", HEADS, HEADS, None, TABLE, TABLE, longs([1, 0]),
    reads=False)
add(I, "variable_length_memory_efficient_attention", HEADS, HEADS, HEADS, ints(2), ints(3),
    reads=False)
CACHE = real(2, 2, 1, 3, 4, grad=False)
add(I, "masked_multihead_attention", real(2, 12, grad=False), CACHE, sequence_lengths=ints(0, 2))
BLOCKS = real(2, 1, 4, 4, grad=False)
add(I, "block_multihead_attention", real(3, 12, grad=False), BLOCKS, BLOCKS, ints(2, 1), ints(0, 0),
    ints(2, 1), ints(0, 0, 2), ints(0, 2), ints(0, 2, 3), ints(0, 2, 3), ints([0], [1]),
    block_size=4)
add(I, "blha_get_max_len", ints(2, 1), ints(0, 0), real(2))
add(I, "build_src_rank_and_local_expert_id", longs(1, 0, 2, 1), [1, 0, 2, 1], 2)
add(I, "cal_aux_loss", unit(3, 4), longs(1, 0, 0, 1), unit(3), None, 4, False, 1, 1e-6)
add(I, "cross_entropy_with_softmax_bwd_w_downcast", index(4, 3, 1), unit(3, 4), real(3, 1))
add(I, "embedding_grad_add_to_", index(3, 2), real(3, 4, grad=False), real(2, 4, grad=False))
add(I, "expand_modality_expert_id", index(3, 2, 2), 2, 3, 1, True)
add(I, "fused_swiglu_weighted_bwd", X, real(3, 2), real(3, 1))
add(I, "int_bincount", index(5, 6), 1, 4, "int32")
add(I, "moe_combine", X, real(2, 2), index(3, 2, 2), reads=False)
add(I, "moe_gate_dispatch", X, unit(3, 4), ROW, 2, 2, True, reads=False)
add(I, "moe_gate_dispatch_permute", X, unit(3, 4), ROW, 2, 2, 2, reads=False)

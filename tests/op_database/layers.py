"""Layers, with fixed weights. A row has the layer's arguments as a list, and then its inputs.

The functions that they call have rows of their own, so these check the wiring against Paddle's.
"""

import numpy as np

import paddle
from op_database import (
    FAILS,
    NO_GRADIENT,
    RECORDED,
    WIDE,
    WRONG_GRADIENT,
    Case,
    each,
    index,
    positive,
    real,
    unit,
    values,
)
from op_database.losses import LABELS, SIGNS, SPELLINGS, WEIGHTS, P, Q, X, Y, whole
from op_database.normalization import affine, standard
from op_database.pooling import places
from op_database.tensors import dtype_of, is_float

BY_RANK = {"1": real(2, 2, 5), "2": real(1, 2, 4, 3), "3": real(1, 2, 2, 3, 2)}
IMAGE, STEPS, OTHER_STEPS = BY_RANK["2"], real(2, 3, 4), real(2, 2, 4)
LENGTHS = whole([3, 2])


def waves(count, phase):
    return np.sin(np.arange(count) * 1.7 + phase) / 2


def built(kind, settings):
    """The settings may end with a dict of keywords. A list that begins with a name is a layer."""

    def made(item):
        is_layer = isinstance(item, list) and item and isinstance(item[0], str)
        return built(getattr(paddle.nn, item[0]), item[1:]) if is_layer else item

    keywords = settings[-1] if settings and isinstance(settings[-1], dict) else None
    return kind(*map(made, settings[:-1] if keywords else settings), **keywords or {})


def applied(kind, settings, *inputs, training=True, **options):
    dtype = next((dtype_of(x) for x in inputs if is_float(x)), "float32")
    paddle.set_default_dtype(dtype)
    try:
        layer = built(kind, settings)
    finally:
        paddle.set_default_dtype("float32")
    for number, parameter in enumerate(layer.parameters()):
        # A running variance must be positive.
        elements = waves(np.prod(parameter.shape), number) + parameter.stop_gradient
        parameter.set_value(elements.reshape(parameter.shape).astype(dtype_of(parameter)))
        parameter.stop_gradient = True
    layer.train() if training else layer.eval()
    return layer(*inputs, **options)


def layer(names, settings, *inputs, **options):
    names = " ".join(name if "." in name else f"nn.{name}" for name in names.split())
    options = {"dtypes": WIDE, "derivatives": 1, "loosen": 4} | options
    return Case(names, RECORDED, settings, *inputs, via=applied, **options)


def by_rank(names, settings, ranks="123", **options):
    return [layer(names.replace("#", n), settings, BY_RANK[n], **options) for n in ranks]


#: Containers and bases, which tests/paddle/nn has tests of.
NOT_OPS = [
    f"nn.{name}"
    for name in "Layer LayerDict LayerList ParameterDict ParameterList RNNCellBase".split()  # noqa: SIM905
]

CASES = [
    layer("GELU Hardsigmoid Hardswish LogSigmoid Mish ReLU ReLU6 Sigmoid Silu Softmax2D Softsign "
          "Swish Tanh Tanhshrink", [], real(2, 2, 2, low=-7, high=7)),
    layer("CELU ELU Hardshrink LeakyReLU Softshrink", [0.75], X),
    layer("Hardtanh Softplus ThresholdedReLU", [0.5, 0.75], X),
    layer("SELU", [1.25, 0.5], X),
    layer("RReLU", [0.25, 0.5], X, training=False),
    layer("GLU LogSoftmax Softmax compat.nn.Softmax", [0], X),
    layer("PReLU Maxout", [2], IMAGE),
    layer("Identity", [], X, view=True),
    layer("Flatten", [2, 3], IMAGE, view=True, strided=False),
    layer("Unflatten", [0, [2, 2]], X, view=True, strided=False),
    layer("Linear compat.nn.Linear", [3, 2], X),
    layer("Sequential", [["Linear", 3, 2], ["Tanh"]], X),
    layer("Bilinear", [3, 3, 2], X, Y),
    layer("Embedding", [5, 2, 1], index(5, 2, 3), dtypes="float32"),
    layer("Dropout Dropout2D AlphaDropout FeatureAlphaDropout", [0.5], IMAGE, random=True),
    layer("Dropout3D", [0.5], BY_RANK["3"], random=True),
    *by_rank("Conv#D", [2, 4, 2, 2, 1, 1, 2]),
    *by_rank("Conv#D", [2, 1, 3, {"padding": 1, "padding_mode": "reflect", "bias": False}]),
    *by_rank("Conv#DTranspose", [2, 1, 2, 2, 1, 1]),
    *by_rank("MaxPool#D AvgPool#D compat.nn.AvgPool#D", [2, 2, 1]),
    *by_rank("AdaptiveAvgPool#D AdaptiveMaxPool#D", [2]),
    *by_rank("LPPool#D", [2.0, 2], "12"),
    *by_rank("FractionalMaxPool#D", [2, None, 0.4], "23"),
    layer("MaxUnPool1D", [2], real(1, 2, 3), places(1, 2, 3, kernel=2)),
    layer("MaxUnPool2D", [2], real(1, 1, 2, 2), places(1, 1, 2, 2, kernel=2)),
    layer("MaxUnPool3D", [2], real(1, 1, 1, 2, 1), places(1, 1, 1, 2, 1, kernel=2)),
    *by_rank("Pad#D ZeroPad#D ReflectionPad#D ReplicationPad#D CircularPad#D", [1], "1"),
    *by_rank("Pad#D ZeroPad#D ReflectionPad#D ReplicationPad#D CircularPad#D", [[1, 0, 0, 1]], "2"),
    *by_rank("Pad#D ZeroPad#D ReflectionPad#D ReplicationPad#D CircularPad#D",
             [[1, 0, 0, 0, 0, 1]], "3"),
    *by_rank("ConstantPad#D", [1, 2.0]),
    *by_rank("BatchNorm#D InstanceNorm#D", [2], training=each(True, False)),
    layer("BatchNorm", [2, "relu"], IMAGE, training=each(True, False), dtypes="float32"),
    Case("nn.SyncBatchNorm", lambda _, x: affine(standard(x, (0, 2, 3)), waves(2, 0), waves(2, 1)),
         [2], IMAGE, via=applied, dtypes=WIDE),
    layer("GroupNorm", [1, 2], IMAGE, differs=WRONG_GRADIENT),
    layer("LayerNorm", [[4, 3], 0.0005], IMAGE, differs=WRONG_GRADIENT),
    layer("LocalResponseNorm", [2, 0.5], IMAGE),
    layer("SpectralNorm", [[4, 3], 1, 2], X, dtypes="float32"),
    layer("PixelShuffle ChannelShuffle", [2], real(1, 4, 2, 1)),
    layer("PixelUnshuffle Unfold compat.nn.Unfold", [2], real(1, 1, 4, 2)),
    layer("Fold", [[3, 3], 2], real(1, 4, 4)),
    layer("Upsample UpsamplingBilinear2D UpsamplingNearest2D", [[3, 5]], IMAGE),
    layer("CosineSimilarity", [0], X, Y),
    layer("PairwiseDistance", [1.0, 0.25, True], X, Y),
    layer("MSELoss L1Loss SmoothL1Loss KLDivLoss", ["sum"], X, Q),
    layer("BCELoss BCEWithLogitsLoss MultiLabelSoftMarginLoss", [WEIGHTS, "none"], P, Q),
    layer("CrossEntropyLoss NLLLoss", [WEIGHTS, 2, "sum"], X, LABELS, differs=FAILS),
    layer("MultiMarginLoss", [2, 0.5, WEIGHTS, "sum"], X, LABELS),
    layer("MultiLabelMarginLoss", ["sum"], X, whole([[2, -1, 0]] * 4)),
    layer("PoissonNLLLoss", [False, True, 0.25, "sum"], P, positive(4, 3, grad=False)),
    layer("GaussianNLLLoss", [True, 0.01, "sum"], X, Y, unit(4, 3), differs=NO_GRADIENT),
    layer("HingeEmbeddingLoss", [0.5, "sum"], X, SIGNS),
    layer("SoftMarginLoss", ["sum"], X, SIGNS),
    layer("MarginRankingLoss", [0.5, "sum"], X, Y, SIGNS),
    layer("CosineEmbeddingLoss", [0.25, "sum"], X, Y, whole([1, -1, -1, 1])),
    layer("TripletMarginLoss", [2.0, 1.0, 0.25, True, "sum"], X, Y, P),
    layer("TripletMarginWithDistanceLoss", [None, 2.0, True, "sum"], X, Y, P),
    layer("CTCLoss", [0, "sum"], real(4, 3, 3), SPELLINGS, whole([4, 3, 2]), whole([2, 2, 1])),
    layer("RNNTLoss", [0, 0.0, "sum"], real(3, 3, 3, 3), SPELLINGS, whole([3, 2, 1], "int32"),
          whole([2, 1, 1], "int32")),
    layer("HSigmoidLoss", [3, 5], X, index(5, 4, 1), dtypes="float32"),
    layer("AdaptiveLogSoftmaxWithLoss", [3, 5, [3], {"div_value": 1.5}], X, LABELS,
          dtypes="float32"),
    layer("SimpleRNNCell GRUCell LSTMCell", [3, 2], X),
    layer("SimpleRNN GRU LSTM", [4, 2, 2, "bidirect"], STEPS),
    layer("SimpleRNN GRU LSTM", [4, 2], STEPS, None, LENGTHS, reads=True),
    layer("LSTM", [4, 3, {"time_major": True, "proj_size": 2}], STEPS),
    layer("RNN", [["GRUCell", 4, 2], True], STEPS, None, LENGTHS, reads=True),
    layer("BiRNN", [["LSTMCell", 4, 2], ["LSTMCell", 4, 2]], STEPS),
    layer("MultiHeadAttention", [4, 2, {"need_weights": True}], STEPS, OTHER_STEPS, OTHER_STEPS,
          each(None, values([[1, 0], [1, 1], [0, 1]], "bool"))),
    layer("compat.nn.MultiheadAttention", [4, 2, 0.0, True, True, True], STEPS, real(1, 3, 4),
          real(1, 3, 4)),
    layer("TransformerEncoderLayer", [4, 2, 3, 0.0, "gelu", {"normalize_before": True}], STEPS,
          differs=WRONG_GRADIENT),
    layer("TransformerDecoderLayer", [4, 2, 3, 0.0], STEPS, OTHER_STEPS, differs=WRONG_GRADIENT),
    layer("TransformerEncoder", [["TransformerEncoderLayer", 4, 2, 3, 0.0], 2], STEPS,
          differs=WRONG_GRADIENT),
    layer("TransformerDecoder", [["TransformerDecoderLayer", 4, 2, 3, 0.0], 2], STEPS, OTHER_STEPS,
          differs=WRONG_GRADIENT),
    layer("Transformer", [4, 2, 1, 1, 3, 0.0], STEPS, OTHER_STEPS, differs=WRONG_GRADIENT),
]  # fmt: skip

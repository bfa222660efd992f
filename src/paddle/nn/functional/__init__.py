"""The ops of neural networks, as functions."""

from paddle._core.module_paths import also_under as _also_under
from paddle.nn.functional.activation import *
from paddle.nn.functional.classification import *
from paddle.nn.functional.common import *
from paddle.nn.functional.conv import *
from paddle.nn.functional.distance import *
from paddle.nn.functional.flash_attention import *
from paddle.nn.functional.flash_attention import sdp_kernel as sdp_kernel
from paddle.nn.functional.input import *
from paddle.nn.functional.loss import *
from paddle.nn.functional.margins import *
from paddle.nn.functional.moe import *
from paddle.nn.functional.norm import *
from paddle.nn.functional.pooling import *
from paddle.nn.functional.resampling import *
from paddle.nn.functional.sdpa import *
from paddle.nn.functional.vision import *
from paddle.tensor.diagonals import diag_embed as diag_embed
from paddle.tensor.in_place_elementwise import tanh_ as tanh_
from paddle.tensor.norms import pdist as pdist
from paddle.tensor.ops import sigmoid as sigmoid, tanh as tanh

_also_under(__name__, "activation common conv extension input loss norm pooling vision")

"""The tensor functions, with Paddle's signatures and under its module paths."""

from paddle._core.module_paths import also_under as _also_under
from paddle.tensor.array import *
from paddle.tensor.attribute import *
from paddle.tensor.complex_numbers import *
from paddle.tensor.creation import *
from paddle.tensor.cumulative import *
from paddle.tensor.diagonals import *
from paddle.tensor.factorizations import *
from paddle.tensor.gathering import *
from paddle.tensor.histograms import *
from paddle.tensor.in_place_elementwise import *
from paddle.tensor.in_place_shapes import *
from paddle.tensor.joining import *
from paddle.tensor.linalg import *
from paddle.tensor.logic import *
from paddle.tensor.manipulation import *
from paddle.tensor.math import *
from paddle.tensor.norms import *
from paddle.tensor.nucleus import top_p_sampling as top_p_sampling
from paddle.tensor.ops import *
from paddle.tensor.order_statistics import *
from paddle.tensor.pointwise import *
from paddle.tensor.random import *
from paddle.tensor.random_fills import *
from paddle.tensor.scattering import *
from paddle.tensor.search import *
from paddle.tensor.solvers import *
from paddle.tensor.sorting import *
from paddle.tensor.special import *
from paddle.tensor.stat import *
from paddle.tensor.tensor import *
from paddle.tensor.trigonometry import *
from paddle.tensor.views import *

_also_under(__name__, "attribute creation linalg logic manipulation math ops random search stat")

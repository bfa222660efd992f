"""The tensor functions, with Paddle's signatures and under its module paths."""

from paddle.tensor.complex_numbers import *
from paddle.tensor.creation import *
from paddle.tensor.diagonals import *
from paddle.tensor.factorizations import *
from paddle.tensor.gathering import *
from paddle.tensor.in_place_shapes import *
from paddle.tensor.joining import *
from paddle.tensor.linalg import *
from paddle.tensor.logic import *
from paddle.tensor.manipulation import *
from paddle.tensor.math import *
from paddle.tensor.norms import *
from paddle.tensor.ops import *
from paddle.tensor.random import *
from paddle.tensor.scattering import *
from paddle.tensor.search import *
from paddle.tensor.short_time import *
from paddle.tensor.solvers import *
from paddle.tensor.sorting import *
from paddle.tensor.stat import *
from paddle.tensor.tensor import *
from paddle.tensor.views import *

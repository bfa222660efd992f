"""The cache of data sets. The data sets themselves are in `paddle.vision.datasets`."""

from paddle.dataset import common as common

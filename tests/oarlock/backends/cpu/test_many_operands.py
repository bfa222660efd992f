"""A sweep over many large tensors, which some processors take in passes."""

import functools
import operator

import numpy as np
import pytest

from native_graphs import TARGETS, run_natively


@pytest.mark.parametrize("target", TARGETS)
def test_the_terms_of_a_long_chain_keep_their_order(target):
    def chain(*terms):
        return functools.reduce(operator.sub, terms)

    arrays = np.random.default_rng(0).normal(size=(21, 30_011)).astype(np.float32)
    (found,) = run_natively(chain, *arrays, target=TARGETS[target])
    np.testing.assert_array_equal(found, chain(*arrays))

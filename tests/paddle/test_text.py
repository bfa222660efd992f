"""Viterbi decoding against a search of every path."""

import itertools

import numpy as np
import pytest

import paddle


@pytest.mark.parametrize(("has_ends", "is_compiled"), [(False, False), (True, False), (True, True)])
def test_the_path_is_the_best_of_all(has_ends, is_compiled):
    random, lengths = np.random.default_rng(0), [3, 1, 4, 2]
    potentials, moves = random.normal(size=(4, 5, 4)), random.normal(size=(4, 4))
    decoder = paddle.text.ViterbiDecoder(paddle.to_tensor(moves), has_ends)
    decoder = paddle.jit.to_static(decoder, full_graph=True) if is_compiled else decoder
    scores, paths = decoder(paddle.to_tensor(potentials), paddle.to_tensor(lengths))

    def score(sample, path):
        ends = moves[-1, path[0]] + moves[-2, path[-1]] if has_ends else 0
        return (
            potentials[sample, range(len(path)), path].sum()
            + moves[path[:-1], path[1:]].sum()
            + ends
        )

    for sample, length in enumerate(lengths):
        every = map(list, itertools.product(range(4), repeat=length))
        best, path = max((score(sample, path), path) for path in every)
        assert paths[sample].tolist() == path + [0] * (4 - length)
        assert scores[sample].item() == pytest.approx(best)


def test_transitions_must_fit_the_tags():
    with pytest.raises(ValueError, match=r"\[tags, tags\]"):
        paddle.text.viterbi_decode(
            paddle.ones([1, 2, 3]), paddle.ones([2, 2]), paddle.to_tensor([2])
        )


def test_a_length_must_fit_the_steps():
    with pytest.raises(IndexError, match="out of range"):
        paddle.text.viterbi_decode(paddle.ones([1, 2, 2]), paddle.eye(2), paddle.to_tensor([3]))


def test_a_saved_decoder_serves_any_number_of_steps(tmp_path):
    decoder, spec = paddle.text.ViterbiDecoder(paddle.randn([4, 4])), paddle.static.InputSpec
    paddle.jit.save(decoder, str(tmp_path / "crf"), [spec([-1, -1, 4]), spec([-1], "int64")])
    loaded = paddle.jit.load(str(tmp_path / "crf"))
    for steps in (3, 6):
        given = paddle.randn([2, steps, 4]), paddle.to_tensor([2, steps])
        assert loaded(*given)[1].tolist() == decoder(*given)[1].tolist()

"""The sentence encoder example, against NumPy on one sentence at a time, with no padding."""

import numpy as np
import pretrained
import pytest
import sentence_encoder
from scipy.special import ndtr, softmax

import paddle

CONFIG = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "hidden_size": 12,
    "intermediate_size": 20,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "max_position_embeddings": 16,
    "type_vocab_size": 2,
    "vocab_size": 50,
    "layer_norm_eps": 1e-12,
}
BLOCK = {
    **{f"attention.self.{name}": (12, 12) for name in ("query", "key", "value")},
    "attention.output.dense": (12, 12),
    "attention.output.LayerNorm": (12,),
    "intermediate.dense": (20, 12),
    "output.dense": (12, 20),
    "output.LayerNorm": (12,),
}


@pytest.fixture
def saved(save_model):
    layers = {f"encoder.layer.{n}.{name}": shape for n in (0, 1) for name, shape in BLOCK.items()}
    shapes = {}
    for name, shape in (layers | {"embeddings.LayerNorm": (12,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name, rows in {"word": 50, "position": 16, "token_type": 2}.items():
        shapes[f"embeddings.{name}_embeddings.weight"] = rows, 12
    return save_model(CONFIG, shapes)


def reference(weights, sentence):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    tokens = [int(word[1:]) for word in sentence.split()][:16]
    rows = {"word": tokens, "position": range(len(tokens)), "token_type": 0}
    x = sum(weights[f"embeddings.{name}_embeddings.weight"][row] for name, row in rows.items())
    x = norm(x, "embeddings")
    for block in ("encoder.layer.0", "encoder.layer.1"):
        parts = [dense(x, f"{block}.attention.self.{name}") for name in ("query", "key", "value")]
        heads = [softmax(q @ k.T / 2, -1) @ v for q, k, v in np.split(np.array(parts), 3, -1)]
        name = f"{block}.attention.output"
        x = norm(x + dense(np.hstack(heads), f"{name}.dense"), name)
        h = dense(x, f"{block}.intermediate.dense")
        x = norm(x + dense(h * ndtr(h), f"{block}.output.dense"), f"{block}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


@pytest.mark.parametrize("compiled", [False, True])
@paddle.no_grad()
def test_the_vectors_are_numpys_at_every_length(saved, compiled):
    folder, weights = saved
    model, random = sentence_encoder.load(folder), np.random.default_rng(0)
    if compiled:
        model = paddle.jit.to_static(model, full_graph=True)
    for lengths in ([5, 2], [1, 7], [9, 9], [11, 6], [3, 20]):
        sentences = [" ".join(f"w{n}" for n in random.integers(50, size=size)) for size in lengths]
        vectors = sentence_encoder.embed(model, pretrained.tokenizer(folder), sentences)
        np.testing.assert_allclose(vectors, [reference(weights, s) for s in sentences], atol=1e-5)
    if compiled:
        tokens, mask = (paddle.ones([2, 13], "int64") for _ in range(2))
        assert len(paddle.jit.explain(model, tokens, mask).recompiles) == 1


def test_it_prints_the_cosine(saved, capsys):
    folder, weights = saved
    sentence_encoder.main(["w1 w2 w3", "w9 w4", "--model", folder])
    cosine, pair = capsys.readouterr().out.strip().split("  ")
    expected = reference(weights, "w1 w2 w3") @ reference(weights, "w9 w4")
    assert (float(cosine), pair) == (pytest.approx(expected, abs=6e-4), "w1 w2 w3 | w9 w4")

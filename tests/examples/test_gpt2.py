"""The GPT-2 example, against NumPy on one prompt at a time, with no cache and no padding."""

import gpt2
import numpy as np
import pytest
from scipy.special import softmax

import paddle

CONFIG = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "n_embd": 12,
    "n_head": 3,
    "n_layer": 2,
    "n_positions": 24,
    "vocab_size": 50,
    "eos_token_id": 50,
    "layer_norm_epsilon": 1e-5,
}
BLOCK = {
    "ln_1": (12,),
    "attn.c_attn": (12, 36),
    "attn.c_proj": (12, 12),
    "ln_2": (12,),
    "mlp.c_fc": (12, 48),
    "mlp.c_proj": (48, 12),
}
LAYERS = {f"h.{n}.{name}": shape for n in (0, 1) for name, shape in BLOCK.items()} | {"ln_f": (12,)}
SHAPES = {
    "wte.weight": (50, 12),
    "wpe.weight": (24, 12),
    **{f"{name}.weight": shape for name, shape in LAYERS.items()},
    **{f"{name}.bias": shape[-1:] for name, shape in LAYERS.items()},
}
PROMPTS = [[3, 14, 15, 9, 26], [5], [35, 8, 9]]


def next_logits(weights, tokens):
    def dense(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens] + weights["wpe.weight"][: len(tokens)]
    future = np.where(np.tri(len(tokens)), 0, -np.inf)
    for block in ("h.0", "h.1"):
        parts = np.array(np.hsplit(dense(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn"), 3))
        heads = [softmax(q @ k.T / 2 + future, -1) @ v for q, k, v in np.split(parts, 3, -1)]
        x = x + dense(np.hstack(heads), f"{block}.attn.c_proj")
        h = dense(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        h = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        x = x + dense(h, f"{block}.mlp.c_proj")
    return weights["wte.weight"] @ norm(x, "ln_f")[-1]


def continued(weights, tokens, count):
    for _ in range(count):
        tokens = [*tokens, next_logits(weights, tokens).argmax()]
    return tokens


@pytest.mark.parametrize("compiled", [False, True])
@paddle.no_grad()
def test_every_step_is_numpys(save_model, compiled):
    folder, weights = save_model(CONFIG, SHAPES)
    model, rows = gpt2.load(folder), PROMPTS
    if compiled:
        model = paddle.jit.to_static(model, full_graph=True)
    for tokens, logits in gpt2.generate(model, PROMPTS, 8):
        expected = [next_logits(weights, row) for row in rows]
        np.testing.assert_allclose(logits, expected, atol=5e-5)
        rows = [continued(weights, row, 1) for row in rows]
        assert tokens.tolist() == [row[-1:] for row in rows]
    assert [len(row) for row in rows] == [13, 9, 11]


@paddle.no_grad()
def test_further_lengths_compile_nothing(save_model):
    def recompiles(*lengths):
        for length in lengths:
            assert len(list(gpt2.generate(model, [[1] * length, [2]], length))) == length
        tokens, padding = paddle.ones([2, length], "int64"), paddle.zeros([2], "int64")
        return paddle.jit.explain(model, tokens, padding, None).recompiles

    model = paddle.jit.to_static(gpt2.load(save_model(CONFIG, SHAPES)[0]), full_graph=True)
    early = list(recompiles(5, 7))
    assert early and list(recompiles(6, 9, 11)) == early


def test_it_prints_the_text_before_the_end_token(save_model, capsys):
    whole = continued(save_model(CONFIG, SHAPES)[1], [3, 14], 8)
    end = next(token for token in whole[2:] if token != whole[2])
    for token, expected in ((50, whole), (end, whole[: whole.index(end, 2)])):
        folder, _ = save_model(CONFIG | {"eos_token_id": int(token)}, SHAPES)
        gpt2.main(["w3 w14", "--tokens", "8", "--model", folder])
        assert capsys.readouterr().out.split() == [f"w{number}" for number in expected]


@pytest.mark.parametrize(("prompt", "message"), [("", "is empty"), ("w1", "the model's 24")])
def test_a_prompt_that_does_not_fit_is_refused(save_model, prompt, message):
    with pytest.raises(ValueError, match=message):
        gpt2.main([prompt, "--tokens", "24", "--model", save_model(CONFIG, SHAPES)[0]])

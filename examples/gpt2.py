"""Continues prompts with GPT-2, greedily and with a key-value cache. It also runs in PaddlePaddle.

    pip install '.[examples]' && python examples/gpt2.py "The best way to cross a river is"

The network and its weights are OpenAI's, from "Language Models are Unsupervised Multitask
Learners", by Radford, Wu, Child, Luan, Amodei and Sutskever (MIT licence).
"""

import argparse
import itertools
from collections.abc import Iterator
from typing import Any

import pretrained
from tokenizers import Tokenizer

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

MODEL = "openai-community/gpt2"
PROMPTS = ["The best way to cross a river is", "A compiler is a program that"]
STORED_NAMES = {
    "^words": "wte",
    "^positions": "wpe",
    "^norm": "ln_f",
    "^blocks": "h",
    "attention_norm": "ln_1",
    "qkv": "attn.c_attn",
    "mix": "attn.c_proj",
    "mlp_norm": "ln_2",
    "widen": "mlp.c_fc",
    "narrow": "mlp.c_proj",
}
#: A block's keys and values of the tokens so far, each [batch, length, heads, features].
Past = tuple[Tensor, Tensor]


class Block(nn.Layer):
    def __init__(self, width: int, heads: int, epsilon: float) -> None:
        super().__init__()
        self.by_head = [0, 0, 3, heads, width // heads]
        self.attention_norm, self.mlp_norm = (nn.LayerNorm(width, epsilon) for _ in range(2))
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, bias: Tensor, past: Past | None) -> tuple[Tensor, Past]:
        q, k, v = self.qkv(self.attention_norm(x)).reshape(self.by_head).unbind(axis=2)
        if past is not None:
            k, v = paddle.concat([past[0], k], axis=1), paddle.concat([past[1], v], axis=1)
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v, bias).flatten(2))
        return x + self.narrow(F.gelu(self.widen(self.mlp_norm(x)), approximate=True)), (k, v)


class GPT2(nn.Layer):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, epsilon = config["n_embd"], config["layer_norm_epsilon"]
        self.longest, self.end_token = config["n_positions"], config["eos_token_id"]
        self.words = nn.Embedding(config["vocab_size"], width)
        self.positions = nn.Embedding(self.longest, width)
        self.blocks = nn.LayerList(
            Block(width, config["n_head"], epsilon) for _ in range(config["n_layer"])
        )
        self.norm = nn.LayerNorm(width, epsilon)

    def forward(
        self, tokens: Tensor, padding: Tensor, cache: list[Past] | None = None
    ) -> tuple[Tensor, list[Past]]:
        """The logits of the token that follows `cache` and `tokens`, and the cache of both.

        `padding` is the number of columns that each row has before its first real token.
        """
        start = 0 if cache is None else cache[0][0].shape[1]
        keys = paddle.arange(start + tokens.shape[1])
        queries = paddle.arange(tokens.shape[1]) + start
        hidden = (keys > queries[:, None]) | (keys < padding[:, None, None, None])
        bias = hidden.astype("float32") * -1e9
        x = self.words(tokens) + self.positions((queries - padding[:, None]).clip(min=0))
        longer = []
        for number, block in enumerate(self.blocks):
            x, past = block(x, bias, None if cache is None else cache[number])
            longer.append(past)
        return paddle.matmul(self.norm(x[:, -1]), self.words.weight, transpose_y=True), longer


def load(source: str) -> GPT2:
    model = GPT2(pretrained.config(source, model_type=["gpt2"], activation_function=["gelu_new"]))
    pretrained.load_weights(model, source, STORED_NAMES, transposed=False)
    return model


def generate(model: GPT2, prompts: list[list[int]], count: int) -> Iterator[tuple[Tensor, Tensor]]:
    """For each of `count` steps, every prompt's likeliest next token and the logits behind it."""
    length = max(map(len, prompts))
    if not all(prompts):
        raise ValueError("A prompt is empty.")
    if length + count > model.longest:
        raise ValueError(f"{length} + {count} tokens are more than the model's {model.longest}.")
    padding = paddle.to_tensor([length - len(prompt) for prompt in prompts])
    tokens = paddle.to_tensor([[0] * (length - len(prompt)) + prompt for prompt in prompts])
    cache = None
    for _ in range(count):
        logits, cache = model(tokens, padding, cache)
        tokens = logits.argmax(axis=-1, keepdim=True)
        yield tokens, logits


def complete(model: GPT2, tokenizer: Tokenizer, prompts: list[str], count: int) -> list[str]:
    """Each prompt with up to `count` more tokens."""
    rows = [row.ids for row in tokenizer.encode_batch(prompts)]
    added = paddle.concat([tokens for tokens, _ in generate(model, rows, count)], axis=1)
    return [
        tokenizer.decode([*row, *itertools.takewhile(lambda token: token != model.end_token, more)])
        for row, more in zip(rows, added.tolist(), strict=True)
    ]


@paddle.no_grad()
def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Continues prompts with GPT-2.")
    parser.add_argument("prompts", nargs="*", default=PROMPTS)
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    parser.add_argument("--tokens", type=int, default=24, help="the most to add to a prompt")
    options = parser.parse_args(arguments)
    if options.tokens < 1:
        parser.error("--tokens must be at least 1.")

    model = paddle.jit.to_static(load(options.model), full_graph=True)
    tokenizer = pretrained.tokenizer(options.model)
    print(*complete(model, tokenizer, options.prompts, options.tokens), sep="\n\n")


if __name__ == "__main__":
    main()

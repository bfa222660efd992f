"""Says how alike sentences are, with a pretrained BERT encoder. It also runs in PaddlePaddle.

    pip install '.[examples]' && python examples/sentence_encoder.py "One sentence." "Another."

The weights are all-MiniLM-L6-v2 of Sentence Transformers, by Reimers and others (Apache 2.0). It
was tuned from MiniLM, by Wang and others.
"""

import argparse
import itertools
from typing import Any

import pretrained
from tokenizers import Tokenizer

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["The crew rowed to shore.", "They paddled the boat to land.", "My taxes are overdue."]
STORED_NAMES = {
    r"^(word|position|token_type)s": r"embeddings.\1_embeddings",
    r"^norm": "embeddings.LayerNorm",
    r"^blocks": "encoder.layer",
    r"query|key|value": r"attention.self.\g<0>",
    r"mix_norm": "attention.output.LayerNorm",
    r"mix": "attention.output.dense",
    r"widen": "intermediate.dense",
    r"narrow_norm": "output.LayerNorm",
    r"narrow": "output.dense",
}


class Block(nn.Layer):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, hidden = config["hidden_size"], config["intermediate_size"]
        self.by_head = [0, 0, config["num_attention_heads"], width // config["num_attention_heads"]]
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.mix_norm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.widen, self.narrow = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.narrow_norm = nn.LayerNorm(width, config["layer_norm_eps"])

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        q, k, v = (layer(x).reshape(self.by_head) for layer in (self.query, self.key, self.value))
        x = self.mix_norm(x + self.mix(F.scaled_dot_product_attention(q, k, v, bias).flatten(2)))
        return self.narrow_norm(x + self.narrow(F.gelu(self.widen(x))))


class Encoder(nn.Layer):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, self.longest = config["hidden_size"], config["max_position_embeddings"]
        self.words = nn.Embedding(config["vocab_size"], width)
        self.positions = nn.Embedding(self.longest, width)
        self.token_types = nn.Embedding(config["type_vocab_size"], width)
        self.norm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.blocks = nn.LayerList(Block(config) for _ in range(config["num_hidden_layers"]))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """A unit vector for each row of `tokens`. `mask` is 1 at a token and 0 at padding."""
        positions = self.positions(paddle.arange(tokens.shape[1]))
        x = self.norm(self.words(tokens) + self.token_types.weight[0] + positions)
        mask = mask.astype(x.dtype)
        bias = (mask[:, None, None] - 1) * 1e9
        for block in self.blocks:
            x = block(x, bias)
        return F.normalize((x * mask[:, :, None]).sum(axis=1))


def load(source: str) -> Encoder:
    model = Encoder(pretrained.config(source, model_type=["bert"], hidden_act=["gelu"]))
    pretrained.load_weights(model, source, STORED_NAMES)
    return model


def embed(model: Encoder, tokenizer: Tokenizer, sentences: list[str]) -> Tensor:
    """Sentences are cut to the longest that the model takes."""
    tokenizer.enable_truncation(model.longest)
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(sentences)
    tokens, mask = [row.ids for row in rows], [row.attention_mask for row in rows]
    return model(paddle.to_tensor(tokens), paddle.to_tensor(mask))


@paddle.no_grad()
def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Says how alike sentences are.")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    options = parser.parse_args(arguments)
    if len(options.sentences) < 2:
        parser.error("at least two sentences are needed.")

    model = paddle.jit.to_static(load(options.model), full_graph=True)
    vectors = embed(model, pretrained.tokenizer(options.model), options.sentences)
    cosines = (vectors @ vectors.T).numpy()
    for (i, first), (j, second) in itertools.combinations(enumerate(options.sentences), 2):
        print(f"{cosines[i, j]:6.3f}  {first} | {second}")


if __name__ == "__main__":
    main()

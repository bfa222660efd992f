"""The whole models that are measured: their weights, inputs and settings, for every framework."""

import functools
import math
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars
from tokenizers import Tokenizer

#: ResNet-18 is not here, as it is trained from `initial_weight`.
SOURCES = {
    "resnet50": "timm/resnet50.a1_in1k",
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "gpt2": "openai-community/gpt2",
}
SENTENCE_LENGTH, PROMPT_LENGTH, NEW_TOKENS = 128, 32, 16
MOMENTUM_RATE, MOMENTUM = 3e-3, 0.9
ADAMW_RATE, WEIGHT_DECAY, LARGEST_NORM = 1e-4, 0.01, 0.1
TEXT = (
    "The river was low that summer, and the ferry could no longer reach the old landing. Each "
    "morning two brothers rowed the passengers across in a narrow boat, six at a time, with the "
    "mail and the milk between their feet. The elder counted strokes and said little. The younger "
    "asked everyone where they were going, and why, and whether they had ever seen the sea. By "
    "August he knew the business of the whole valley, and had begun to write it down in a green "
    "notebook that he kept dry inside his hat. When the rain came back in October the ferry ran "
    "again, and nobody needed the brothers, but some people still chose to wait for the boat."
)


@functools.cache
def download(model: str) -> str:
    """The folder of the model's files, if it has any."""
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    disable_progress_bars()
    return snapshot_download(SOURCES[model], allow_patterns=files) if model in SOURCES else ""


def inputs(model: str, folder: str, batch: int) -> list[np.ndarray]:
    """The model's arguments, and then its targets if it is ever trained."""
    random = np.random.default_rng(0)
    if model.startswith("resnet"):
        images = random.standard_normal((batch, 3, 224, 224), np.float32)
        return [images, random.integers(1000, size=batch)]
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_truncation()
    tokenizer.no_padding()
    text = tokenizer.encode(TEXT).ids
    length = PROMPT_LENGTH if model == "gpt2" else SENTENCE_LENGTH
    tokens = np.array([np.resize(np.roll(text, -7 * row), length) for row in range(batch)])
    if model == "gpt2":
        return [tokens]
    mask = np.arange(length) < random.integers(length // 2, length, (batch, 1))
    targets = random.standard_normal((batch, 384), np.float32) / math.sqrt(384)
    return [tokens * mask, mask.astype(np.int64), targets]


def initial_weight(number: int, shape: list[int]) -> np.ndarray:
    """The same weight in every framework. `shape` is [outputs, inputs, ...]."""
    random = np.random.default_rng(number)
    return random.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[1:]))


def squared_distance(vectors: Any, targets: Any) -> Any:
    """The encoder's loss, as when it learns another encoder's vectors."""
    return ((vectors - targets) ** 2).sum(1).mean()

"""Reads a model in Hugging Face's layout, from the hub or from a folder."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

from paddle import nn


def file(source: str, name: str) -> str:
    """The path of one of a model's files. `source` is a folder, or else a name on the hub."""
    if not Path(source).is_dir():
        if source.startswith((".", "/")):
            raise FileNotFoundError(f"There is no folder {source}.")
        return hf_hub_download(source, name)
    if not Path(source, name).is_file():
        raise FileNotFoundError(f"The folder {source} has no {name}.")
    return str(Path(source, name))


def config(source: str, **supported: list[Any]) -> dict[str, Any]:
    """The model's settings, of which each one named must have one of the `supported` values."""
    settings = json.loads(Path(file(source, "config.json")).read_bytes())
    for key, values in supported.items():
        if settings.get(key) not in values:
            raise ValueError(f"{source}: {key} must be in {values}, but is {settings.get(key)!r}.")
    return settings


def tokenizer(source: str) -> Tokenizer:
    return Tokenizer.from_file(file(source, "tokenizer.json"))


def load_weights(
    model: nn.Layer, source: str, renames: Mapping[str, str], transposed: bool = True
) -> None:
    """Sets the whole state of `model`, and puts it in evaluation mode.

    `renames` has the patterns and replacements that turn the model's names into the file's.
    `transposed` says that linear weights are stored as [outputs, inputs], as PyTorch has them.
    """
    linear = {f"{n}.weight" for n, layer in model.named_sublayers() if isinstance(layer, nn.Linear)}
    with safe_open(file(source, "model.safetensors"), "numpy") as stored:
        names = set(stored.keys())
        for name, tensor in model.state_dict().items():
            flipped = transposed and name in linear
            for pattern, replacement in renames.items():
                name = re.sub(pattern, replacement, name)
            if name not in names:
                raise ValueError(f"{source} has no weight named {name}.")
            array = stored.get_tensor(name).T if flipped else stored.get_tensor(name)
            if list(array.shape) != list(tensor.shape):
                raise ValueError(
                    f"{source}: {name} must be {list(tensor.shape)}, but is {list(array.shape)}."
                )
            tensor.set_value(array.astype("float32", order="C", copy=False))
    model.eval()

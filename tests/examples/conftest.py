"""Small models with random weights, saved as the hub keeps them."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers


@pytest.fixture
def save_model(tmp_path):
    """Gives the folder and its weights in float64. The token numbered 7 is the word "w7"."""

    def save(config, shapes):
        random, weights = np.random.default_rng(0), {}
        for name, shape in shapes.items():
            if len(shape) > 1:
                weights[name] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
            elif name.endswith(("weight", "running_var")):
                weights[name] = random.uniform(0.5, 1.5, shape)
            else:
                weights[name] = random.normal(0, 0.1, shape)
        stored = {name: weight.astype("float32") for name, weight in weights.items()}
        save_file(stored, tmp_path / "model.safetensors")
        (tmp_path / "config.json").write_text(json.dumps(config))
        words = {f"w{number}": number for number in range(config.get("vocab_size", 1))}
        tokenizer = Tokenizer(models.WordLevel(words, unk_token="w0"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        return str(tmp_path), weights

    return save

"""PaddleFormers' decoders, each with its loss."""

from case import IS_OARLOCK, Case, tokens
from paddleformers import transformers

SMALL = {
    "vocab_size": 96,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "intermediate_size": 64,
    "max_position_embeddings": 64,
    **{"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2},
    # PaddlePaddle has the fused norm only on GPUs. Its plain form is the reference for ours.
    "fuse_rms_norm": IS_OARLOCK,
}


def small(name, **more):
    def make():
        kind = getattr(transformers, name)
        model = kind(kind.config_class(**SMALL | more))

        def call(ids, labels):
            return model(ids, labels=labels, return_dict=False)

        return Case(model, (tokens(), tokens()), call)

    return make


CASES = {
    "Llama": small("LlamaForCausalLM"),
    "ERNIE 4.5": small("Ernie4_5ForCausalLM"),
    "Gemma 3": small("Gemma3ForCausalLM", sliding_window=4),
    "Phi-3": small("Phi3ForCausalLM"),
    "gpt-oss": small("GptOssForCausalLM", num_local_experts=4, num_experts_per_tok=2),
}
#: PaddlePaddle runs neither ERNIE 4.5 MoE nor Qwen3-Next on a CPU, so they have no reference.
WIDE = {}

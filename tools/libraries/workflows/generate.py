"""PaddleFormers loads SmolLM2-135M-Instruct, a Llama, from Hugging Face's files and generates."""

from case import IS_OARLOCK
from huggingface_hub import snapshot_download
from paddleformers.generation import GenerationConfig
from paddleformers.transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import paddle

QUESTIONS = ["What is the capital of France?", "Name three colours."]


def prepare(shared):
    snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        local_dir=shared / "model",
        allow_patterns=["*.json", "*.txt", "model.safetensors"],
    )


def run(folder, shared):
    path = str(shared / "model")
    tokenizer, config = AutoTokenizer.from_pretrained(path), AutoConfig.from_pretrained(path)
    config.fuse_rms_norm = IS_OARLOCK
    model = AutoModelForCausalLM.from_pretrained(
        path, config=config, dtype="float32", convert_from_hf=True
    )
    model.eval()
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    prompts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    tokenizer.padding_side = "left"
    inputs = tokenizer(prompts, padding=True, return_tensors="pd")

    def answers(**strategy):
        ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
        settings = GenerationConfig(max_new_tokens=12, **ends, **strategy)
        return model.generate(**inputs, generation_config=settings)[0].numpy()

    greedy = answers(decode_strategy="greedy_search")
    text = tokenizer.decode(greedy[0].tolist(), skip_special_tokens=True)
    assert "Paris" in text, text
    paddle.seed(0)
    assert (answers(decode_strategy="sampling", top_k=1, top_p=0.9) == greedy).all()
    return {"tokens": greedy.tolist()}, f'"{text}"'

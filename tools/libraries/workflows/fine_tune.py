"""PaddleNLP's Trainer fine-tunes a BERT classifier, saves it, and loads it again."""

import numpy as np
from paddlenlp.data import DataCollatorWithPadding
from paddlenlp.datasets import MapDataset
from paddlenlp.trainer import Trainer, TrainingArguments
from paddlenlp.transformers import BertConfig, BertForSequenceClassification, BertTokenizer

WORDS = {0: ["dull", "poor", "slow", "糟"], 1: ["fine", "good", "rich", "好"]}
FILLERS = ["the", "film", "was", "very", "and", "plot", "a", "quite"]


def reviews(tokenizer, count, seed):
    random, found = np.random.default_rng(seed), []
    for label in random.integers(0, 2, count).tolist():
        words = [*random.choice(FILLERS, random.integers(2, 9)), random.choice(WORDS[label])]
        found.append({**tokenizer(" ".join(random.permutation(words))), "labels": label})
    return MapDataset(found)


def prepare(shared):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *WORDS[0], *WORDS[1]]
    (shared / "vocab.txt").write_text("\n".join(words), encoding="utf-8")
    config = BertConfig(
        vocab_size=len(words),
        **{"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4},
        **{"intermediate_size": 64, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
    )
    BertForSequenceClassification(config).save_pretrained(str(shared / "bert"))


def trainer_in(folder, shared, tokenizer):
    arguments = TrainingArguments(
        output_dir=str(folder),
        device="cpu",
        num_train_epochs=4,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        **{"learning_rate": 3e-3, "weight_decay": 0.01, "warmup_steps": 4},
        **{"logging_steps": 1, "save_steps": 48, "report_to": [], "disable_tqdm": True},
    )
    return Trainer(
        model=BertForSequenceClassification.from_pretrained(str(shared / "bert")),
        args=arguments,
        train_dataset=reviews(tokenizer, 256, 0),
        eval_dataset=reviews(tokenizer, 64, 1),
        data_collator=DataCollatorWithPadding(tokenizer),
        tokenizer=tokenizer,
        compute_metrics=lambda x: {"accuracy": (x.predictions.argmax(-1) == x.label_ids).mean()},
    )


def run(folder, shared):
    tokenizer = BertTokenizer(str(shared / "vocab.txt"))
    trainer = trainer_in(folder, shared, tokenizer)
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    accuracy = trainer.evaluate()["eval_accuracy"]
    assert accuracy > 0.95, f"The accuracy is {accuracy}."

    trainer.save_model(str(folder / "tuned"))
    again = trainer_in(folder / "again", shared, tokenizer)
    again.model.set_state_dict(
        BertForSequenceClassification.from_pretrained(str(folder / "tuned")).state_dict()
    )
    assert again.evaluate()["eval_accuracy"] == accuracy
    return {"losses": losses[:24]}, f"held-out accuracy {accuracy:.2f}"

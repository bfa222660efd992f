"""PaddleClas's Engine trains on a folder of pictures from a configuration, and exports."""

import numpy as np
import yaml
from paddleclas.ppcls.engine.engine import Engine
from paddleclas.ppcls.utils.config import get_config
from PIL import Image

import paddle

CONFIG = """
Global: {checkpoints: null, pretrained_model: null, device: cpu, save_interval: 100, epochs: 8,
  eval_during_train: true, eval_interval: 8, print_batch_step: 100, use_visualdl: false,
  image_shape: [3, 32, 32], seed: 1}
Arch: {name: ResNet18, class_num: 2}
Loss:
  Train: [{CELoss: {weight: 1.0, epsilon: 0.1}}]
  Eval: [{CELoss: {weight: 1.0}}]
Optimizer:
  name: Momentum
  momentum: 0.9
  lr: {name: Cosine, learning_rate: 0.01, warmup_epoch: 1}
  regularizer: {name: L2, coeff: 0.0001}
Metric:
  Train: [{TopkAcc: {topk: [1]}}]
  Eval: [{TopkAcc: {topk: [1]}}]
"""


def prepare(shared):
    """Stripes on noise, which run across in one class and down in the other."""
    random, config = np.random.default_rng(0), yaml.safe_load(CONFIG) | {"DataLoader": {}}
    for mode, count in ("Train", 128), ("Eval", 32):
        for number in range(count):
            stripes = np.sin(np.arange(32) * random.uniform(0.6, 1.2))[:, None, None] * 60
            pixels = (stripes + random.integers(70, 180, (32, 32, 3))).astype("uint8")
            Image.fromarray(pixels.swapaxes(0, number % 2)).save(shared / f"{mode}{number}.png")
        listing = shared / f"{mode}.txt"
        listing.write_text("".join(f"{mode}{n}.png {n % 2}\n" for n in range(count)))
        steps = [{"DecodeImage": {"to_rgb": True}}, {"NormalizeImage": {"order": ""}}]
        config["DataLoader"][mode] = {
            "dataset": {
                **{"name": "ImageNetDataset", "image_root": str(shared)},
                **{"cls_label_path": str(listing), "transform_ops": steps},
            },
            "sampler": {
                **{"name": "DistributedBatchSampler", "batch_size": 16},
                **{"drop_last": False, "shuffle": mode == "Train"},
            },
            "loader": {"num_workers": 1, "use_shared_memory": False},
        }
    (shared / "config.yml").write_text(yaml.safe_dump(config))


def run(folder, shared):
    def engine(mode, **more):
        settings = {"output_dir": folder, "save_inference_dir": folder, **more}
        overrides = [f"Global.{name}={value}" for name, value in settings.items()]
        return Engine(get_config(str(shared / "config.yml"), overrides), mode=mode)

    engine("train").train()
    weights = next(folder.rglob("latest.pdparams")).with_suffix("")
    judge = engine("eval", pretrained_model=weights)
    accuracy = float(judge.eval())
    assert accuracy > 0.9, f"The accuracy is {accuracy}."

    batch = next(iter(judge.eval_dataloader))[0]
    judge.model.eval()
    expected = paddle.nn.functional.softmax(judge.model(batch)).numpy()
    engine("export", pretrained_model=weights).export()
    found = paddle.jit.load(str(folder / "inference"))(batch)
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-4)
    return {}, f"held-out accuracy {accuracy:.2f}"

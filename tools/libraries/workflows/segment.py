"""PaddleSeg trains on a folder of drawn shapes from a configuration, exports, and predicts."""

import numpy as np
import yaml
from case import IS_OARLOCK
from paddleseg.core import evaluate, predict, train
from paddleseg.cvlibs import Config, SegBuilder
from paddleseg.deploy.export import WrappedModel
from paddleseg.models import CrossEntropyLoss
from paddleseg.transforms import Compose
from PIL import Image, ImageDraw

import paddle

SIDE = 64


def draw(path, random):
    """A red disc and a blue box on noise, and their classes."""
    image = Image.fromarray(random.integers(60, 140, (SIDE, SIDE, 3), "uint8"))
    label = Image.new("L", (SIDE, SIDE))
    for kind, shape, colour in (1, "ellipse", (220, 60, 60)), (2, "rectangle", (60, 60, 220)):
        corner = random.integers(0, SIDE // 2, 2)
        box = [*corner.tolist(), *(corner + random.integers(18, 32, 2)).tolist()]
        getattr(ImageDraw.Draw(image), shape)(box, colour)
        getattr(ImageDraw.Draw(label), shape)(box, kind)
    image.save(f"{path}.png")
    label.save(f"{path}-label.png")


def prepare(shared):
    random, sets = np.random.default_rng(0), {}
    for mode, count in ("train", 32), ("val", 8):
        names = [f"{mode}-{number}" for number in range(count)]
        for name in names:
            draw(shared / name, random)
        (shared / f"{mode}.txt").write_text("".join(f"{x}.png {x}-label.png\n" for x in names))
        steps = ["RandomHorizontalFlip"] * (mode == "train") + ["Normalize"]
        sets[f"{mode}_dataset"] = {
            **{"type": "Dataset", "dataset_root": str(shared), "num_classes": 3, "mode": mode},
            f"{mode}_path": str(shared / f"{mode}.txt"),
            "transforms": [{"type": step} for step in steps],
        }
    config = {
        **{"batch_size": 4, "iters": 120, **sets},
        "optimizer": {"type": "sgd", "momentum": 0.9, "weight_decay": 4e-5},
        "lr_scheduler": {"type": "PolynomialDecay", "learning_rate": 0.03, "end_lr": 0},
        "loss": {"types": [{"type": "DiceLoss"}], "coef": [1]},
        "model": {
            "type": "FCN",
            "backbone": {"type": "HRNet_W18_Small_V1"},
            "backbone_indices": [-1],
            "channels": 32,
        },
    }
    (shared / "config.yml").write_text(yaml.safe_dump(config))


def as_in_paddle_2(builder, folder):
    """PaddleSeg's usual loss, its log and its evaluation fail in Paddle 3 and need a flag here."""
    paddle.set_flags({"FLAGS_as_in_paddle_2": True})
    model, losses = builder.model, {"types": [CrossEntropyLoss()], "coef": [1]}
    before = model.parameters()[0].clone()
    optimizer = paddle.optimizer.SGD(0.01, model.parameters())
    train(model, builder.train_dataset, None, optimizer, str(folder), 20, 4, losses=losses)
    assert not before.equal_all(model.parameters()[0])
    assert evaluate(model, builder.val_dataset)[0] > 0.8


def run(folder, shared):
    config = Config(str(shared / "config.yml"))
    builder = SegBuilder(config)
    model = builder.model
    train(
        *(model, builder.train_dataset, None, builder.optimizer, str(folder)),
        **{"iters": config.iters, "batch_size": config.batch_size, "save_interval": 60},
        **{"num_workers": 1, "losses": builder.loss, "log_iters": 1000},
    )

    picture, steps = str(shared / "val-0.png"), Compose(builder.val_transforms)
    weights = str(folder / f"iter_{config.iters}" / "model.pdparams")
    predict(model, weights, steps, [picture], save_dir=str(folder))
    expected = np.asarray(Image.open(folder / "pseudo_color_prediction" / "val-0.png"))
    accuracy = (expected == np.asarray(Image.open(shared / "val-0-label.png"))).mean()
    assert accuracy > 0.95, f"Only {accuracy} of the pixels are right."

    wrapped = WrappedModel(model, "argmax")
    wrapped.eval()
    spec = paddle.static.InputSpec([None, 3, None, None], "float32")
    paddle.jit.save(paddle.jit.to_static(wrapped, [spec]), str(folder / "model"))
    files = (str(folder / f"model.{suffix}") for suffix in ("json", "pdiparams"))
    settings = paddle.inference.Config(*files)
    # PaddlePaddle's oneDNN kernels cannot read this model's resizing.
    settings.disable_mkldnn()
    predictor = paddle.inference.create_predictor(settings)
    (found,) = predictor.run([paddle.to_tensor(steps({"img": picture})["img"][None])])
    assert (found.numpy()[0] == expected).mean() > 0.999
    if IS_OARLOCK:
        as_in_paddle_2(builder, folder / "more")
    return {}, f"{accuracy:.0%} of a held-out picture's pixels"

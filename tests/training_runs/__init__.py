"""Short training runs, and the figures that real Paddle gives for them.

This file needs only `paddle` and NumPy. Run it with real Paddle to write `recorded.json` again.
"""

import json
from pathlib import Path

import numpy as np

import paddle
from paddle import nn, optimizer as opt
from paddle.optimizer import lr
from paddle.regularizer import L1Decay, L2Decay

RECORDED = Path(__file__).with_name("recorded.json")

SCHEDULES = {
    "noam": lambda: lr.NoamDecay(16, 4, 2.0),
    "piecewise": lambda: lr.PiecewiseDecay([2, 5], [0.5, 0.2, 0.1]),
    "natural": lambda: lr.NaturalExpDecay(0.5, 0.3),
    "inverse": lambda: lr.InverseTimeDecay(0.5, 0.3),
    "exponential": lambda: lr.ExponentialDecay(0.5, 0.8, last_epoch=3),
    "polynomial": lambda: lr.PolynomialDecay(0.5, 5, 0.1, 2.0),
    "polynomial-cycle": lambda: lr.PolynomialDecay(0.5, 3, cycle=True),
    "warmup": lambda: lr.LinearWarmup(0.4, 3, 0.1, 0.5),
    "warmup-nested": lambda: lr.LinearWarmup(lr.CosineAnnealingDecay(0.5, 6), 3, 0, 0.5),
    "linear": lambda: lr.LinearLR(0.5, 5, 0.2, 0.9),
    "multistep": lambda: lr.MultiStepDecay(0.5, [2, 7], 0.3),
    "step": lambda: lr.StepDecay(0.5, 3, 0.3),
    "lambda": lambda: lr.LambdaDecay(0.5, lambda epoch: 1 / (epoch + 2)),
    "multiplicative": lambda: lr.MultiplicativeDecay(0.5, lambda epoch: 1 - 1 / (epoch + 2)),
    "cosine": lambda: lr.CosineAnnealingDecay(0.5, 4, 0.1),
    "restarts": lambda: lr.CosineAnnealingWarmRestarts(0.5, 3, eta_min=0.1),
    "restarts-longer": lambda: lr.CosineAnnealingWarmRestarts(0.5, 2, 2),
    "one-cycle": lambda: lr.OneCycleLR(0.5, 12),
    "one-cycle-three": lambda: lr.OneCycleLR(0.5, 13, 5.0, 0.01, 0.25, "linear", True),
    "cyclic": lambda: lr.CyclicLR(0.1, 0.5, 2),
    "cyclic-halving": lambda: lr.CyclicLR(0.1, 0.5, 2, 3, "triangular2"),
    "cyclic-exp": lambda: lr.CyclicLR(0.1, 0.5, 3, 1, "exp_range", 0.9),
    "cyclic-own": lambda: lr.CyclicLR(0.1, 0.5, 2, scale_fn=lambda cycle: 1 / cycle),
}

PLATEAUS = {
    "plateau": lambda: lr.ReduceOnPlateau(1.0, factor=0.5, patience=1, threshold=0.1, cooldown=1),
    "plateau-max": lambda: lr.ReduceOnPlateau(1.0, "max", 0.5, 0, 0.5, "abs", min_lr=0.1),
}
METRICS = [5.0, 4.0, 3.9, 3.8, 6.0, 1.0, 6.2, 7.0, 0.5, 0.5, 0.5, 0.5]


def groups(params, **options):
    return [{"params": params[:1], **options}, {"params": params[1:]}]


#: `p` is three parameters. The last has its own rate and regularizer, and is not clipped.
OPTIMIZERS = {
    "sgd": lambda p: opt.SGD(0.1, p, 0.2),
    "sgd-schedule": lambda p: opt.SGD(lr.StepDecay(0.1, 2, 0.5), p, L1Decay(0.2)),
    "sgd-by-value": lambda p: opt.SGD(0.1, p, 0.2, nn.ClipGradByValue(0.5, -0.2)),
    "sgd-by-norm": lambda p: opt.SGD(0.1, p, None, nn.ClipGradByNorm(1.0)),
    "sgd-global-norm": lambda p: opt.SGD(0.1, p, 0.2, nn.ClipGradByGlobalNorm(1.5)),
    "sgd-groups": lambda p: opt.SGD(0.1, groups(p, learning_rate=0.5, weight_decay=0.3)),
    "sgd-groups-clip": lambda p: opt.SGD(0.1, groups(p), 0.1, nn.ClipGradByGlobalNorm(0.5)),
    "momentum": lambda p: opt.Momentum(0.1, 0.8, p, weight_decay=0.2),
    "momentum-nesterov": lambda p: opt.Momentum(0.1, 0.8, p, True, L1Decay(0.2)),
    "momentum-groups": lambda p: opt.Momentum(
        0.1, 0.8, groups(p, momentum=0.5, weight_decay=0.3), weight_decay=0.1
    ),
    "asgd": lambda p: opt.ASGD(0.1, 3, p, 0.2),
    "rprop": lambda p: opt.Rprop(0.2, (0.08, 0.3), p),
    "adagrad": lambda p: opt.Adagrad(0.1, 0.01, p, 0.2, initial_accumulator_value=0.5),
    "adadelta": lambda p: opt.Adadelta(0.5, 0.01, 0.8, p, 0.2),
    "rmsprop": lambda p: opt.RMSProp(0.1, 0.8, 0.01, parameters=p),
    "rmsprop-centred": lambda p: opt.RMSProp(0.1, 0.8, 0.01, 0.5, True, p, 0.2),
    "adam": lambda p: opt.Adam(0.1, parameters=p),
    "adam-amsgrad": lambda p: opt.Adam(0.1, 0.8, 0.5, 0.01, p, 0.2, amsgrad=True),
    "adam-groups": lambda p: opt.Adam(0.1, parameters=groups(p, beta1=0.5, weight_decay=0.3)),
    "adamw": lambda p: opt.AdamW(
        0.1, parameters=p, weight_decay=0.3, apply_decay_param_fun=lambda name: name != "b"
    ),
    "adamw-groups": lambda p: opt.AdamW(
        0.1, 0.8, 0.5, 0.01, groups(p, learning_rate=0.5, weight_decay=0.3), amsgrad=True
    ),
    "adamax": lambda p: opt.Adamax(0.1, 0.8, 0.9, 0.01, p, 0.2),
    "lamb": lambda p: opt.Lamb(
        0.1, 0.2, parameters=p, exclude_from_weight_decay_fn=lambda param: param.name == "b"
    ),
    "lamb-always": lambda p: opt.Lamb(0.1, 0.0, parameters=p, always_adapt=True),
    "nadam": lambda p: opt.NAdam(0.1, 0.8, 0.9, 0.01, 0.5, p, 0.2),
    "radam": lambda p: opt.RAdam(0.1, 0.8, 0.9, 0.01, p, 0.2),
}

SEARCHES = {
    "lbfgs": {"learning_rate": 0.1, "max_iter": 4, "history_size": 3},
    "lbfgs-wolfe": {"max_iter": 5, "line_search_fn": "strong_wolfe"},
    "lbfgs-wolfe-short": {"learning_rate": 0.01, "max_iter": 6, "line_search_fn": "strong_wolfe"},
    "lbfgs-wolfe-long": {"learning_rate": 30.0, "max_iter": 6, "line_search_fn": "strong_wolfe"},
}


def parameter(name, values, dtype="float64", **attributes):
    values = np.array(values, "float64")
    made = paddle.create_parameter(list(values.shape), dtype, attr=paddle.ParamAttr(**attributes))
    made.set_value(paddle.to_tensor(values).astype(dtype))
    made.name = name
    return made


def parameters(dtype="float64"):
    own = {"learning_rate": 0.5, "regularizer": L2Decay(0.4), "need_clip": False}
    return [
        parameter("a", [[1.0, -2.0]], dtype),
        parameter("b", [0.75], dtype),
        parameter("c", [-1.5], dtype, **own),
    ]


def loss_at(step, params):
    return sum(paddle.sin(param * (1 + 0.5 * (step % 3)) + 0.25).sum() for param in params)


def flat(tensors):
    return [x for tensor in tensors for x in tensor.astype("float64").numpy().ravel().tolist()]


def train(optimizer, params, steps):
    """The parameters after each step."""
    trail = []
    for step in steps:
        loss_at(step, params).backward()
        optimizer.step()
        optimizer.clear_grad()
        if isinstance(optimizer._learning_rate, lr.LRScheduler):
            optimizer._learning_rate.step()
        trail.append(flat(params))
    return trail


def run_optimizer(name, dtype="float64"):
    params = parameters(dtype)
    with paddle.utils.unique_name.guard():
        optimizer = OPTIMIZERS[name](params)
        trail = train(optimizer, params, range(8))
    tensors = {key: x for key, x in optimizer.state_dict().items() if key != "LR_Scheduler"}
    return {
        "trail": trail,
        "shapes": {key: list(tensor.shape) for key, tensor in tensors.items()},
        "state": flat(tensors.values()),
    }


def run_schedule(schedule, arguments=((),) * 12):
    rates = [schedule()]
    for each in arguments:
        schedule.step(*each)
        rates.append(schedule())
    return rates


def rosenbrock_closure(optimizer, x):
    def closure():
        optimizer.clear_grad()
        loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        return loss

    return closure


def run_search(name):
    """After each step: its loss, the parameter, and the counts of moves and evaluations."""
    x = parameter("x", [-1.2, 1.0, 0.5])
    optimizer = opt.LBFGS(parameters=[x], **SEARCHES[name])
    trail = []
    for _ in range(3):
        loss = optimizer.step(rosenbrock_closure(optimizer, x))
        counts = optimizer.state_dict()["state"]
        trail.append([*flat([loss, x]), counts["n_iter"], counts["func_evals"]])
    return trail


def _record():
    figures = {name: run_schedule(make()) for name, make in SCHEDULES.items()}
    figures |= {name: run_schedule(make(), zip(METRICS)) for name, make in PLATEAUS.items()}
    # Paddle has no float64 kernel for ClipGradByNorm.
    dtypes = {"sgd-by-norm": "float32"}
    figures |= {name: run_optimizer(name, dtypes.get(name, "float64")) for name in OPTIMIZERS}
    figures |= {name: run_search(name) for name in SEARCHES}
    short = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.7g}"))
    lines = [f"{json.dumps(name)}: {json.dumps(item)}" for name, item in short.items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    _record()

"""Runs one library's models: in PaddlePaddle to record them, and in Oarlock to check them.

    worker.py record|check LIBRARY FOLDER [--wide] [MODEL ...]

Each model has a process of its own, so that a crash or a hang costs only that model.
"""

import importlib
import json
import multiprocessing
import sys
import traceback
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import paddle

SECONDS = 600
MODES = {"eager": None, "segments": False, "whole graph": True}
#: The largest error, as a share of the norm. A gradient jumps where a ReLU's input rounds to the
#: other side of zero, which an output does not.
TOLERANCE = {"output": 1e-4, "gradient": 1e-2}
#: A gradient that is zero but for rounding is measured against this share of the largest one.
FLOOR = 1e-4


def tensors_in(nest):
    if isinstance(nest, paddle.Tensor):
        return [nest]
    if isinstance(nest, Mapping):
        nest = [nest[key] for key in sorted(nest)]
    parts = nest if isinstance(nest, list | tuple) else ()
    return [tensor for part in parts for tensor in tensors_in(part)]


def built(make):
    np.random.seed(0)
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        case = make()
    case.model.train() if case.trains else case.model.eval()
    for layer in case.model.sublayers():
        if "Drop" in type(layer).__name__:
            layer.eval()
    return case


def results(case, call):
    """The outputs, and each parameter's gradient of a randomly weighted sum of them."""
    random, found, loss = np.random.default_rng(1), {}, 0
    for number, output in enumerate(tensors_in(call(*case.inputs))):
        found[f"output {number}"] = output.numpy()
        weights = np.asarray(random.normal(size=output.shape), "float32")
        if output.dtype in (paddle.float32, paddle.float64) and not output.stop_gradient:
            loss = loss + (output * paddle.to_tensor(weights).astype(output.dtype)).sum()
    if isinstance(loss, paddle.Tensor):
        loss.backward()
    for name, parameter in case.model.named_parameters():
        if parameter.grad is not None:
            found[f"gradient {name}"] = parameter.grad.numpy()
            parameter.clear_gradient(False)
    return found


def in_float64(case):
    paddle.set_default_dtype("float64")
    case.model.to(dtype="float64")
    case.inputs = [x.astype("float64") for x in case.inputs]
    return {key: array.astype("float32") for key, array in results(case, case.model).items()}


def record(make, stem):
    case = built(make)
    # Biases and scales start at one value, often zero, which would hide what they multiply.
    for parameter in case.model.parameters():
        values = parameter.numpy()
        if not parameter.stop_gradient and values.dtype == "float32" and np.ptp(values) == 0:
            parameter.set_value(values + np.random.normal(0, 0.05, values.shape).astype("float32"))
    paddle.save(case.model.state_dict(), f"{stem}.pdparams")
    found = in_float64(case) if case.needs_float64 else results(case, case.call or case.model)
    if not found or not all(np.isfinite(array).all() for array in found.values()):
        raise ValueError("PaddlePaddle's results are not finite.")
    np.savez(f"{stem}.npz", **found)
    return {}


def norm(array):
    return float(np.linalg.norm(array.astype("float64").ravel()))


def errors(found, expected):
    """The worst error of an output and of a gradient. It raises for one that is too large."""
    sizes = {key: norm(array) for key, array in expected.items()}
    floor = FLOOR * max((size for key, size in sizes.items() if "gradient" in key), default=0)
    worst = dict.fromkeys(TOLERANCE, (0.0, ""))
    for key in found.keys() | expected.keys():
        kind = key.partition(" ")[0]
        if kind == "gradient":
            # No gradient and a gradient of zeros are the same to an optimizer without decay.
            zeros = np.zeros_like(found.get(key, expected.get(key)))
            ours, theirs = found.get(key, zeros), expected.get(key, zeros)
        else:
            ours, theirs = found[key], expected[key]
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            raise ValueError(f"{key} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}")
        scale = max(norm(theirs), floor if kind == "gradient" else 0, 1e-30)
        error = np.nan_to_num(norm(ours.astype("float64") - theirs) / scale, nan=np.inf)
        worst[kind] = max(worst[kind], (float(error), key))
    for kind, (error, key) in worst.items():
        if error > TOLERANCE[kind]:
            raise ValueError(f"{key} is off by {error:.1e} of its norm; {worst}")
    return {kind: error for kind, (error, _) in worst.items()}


def check(make, stem):
    expected, report = dict(np.load(f"{stem}.npz")), {}
    for mode, full_graph in MODES.items():
        case = built(make)
        call = case.call or case.model
        if full_graph is not None:
            call = paddle.jit.to_static(call, full_graph=full_graph)
        try:
            # The second call takes what the first has compiled.
            for _ in range(1 if full_graph is None else 2):
                missing, unexpected = case.model.set_state_dict(paddle.load(f"{stem}.pdparams"))
                if missing or unexpected:
                    raise ValueError(f"The state dicts differ: {missing[:3]}, {unexpected[:3]}")
                report[mode] = errors(results(case, call), expected)
        except Exception:
            is_refused = full_graph and case.reads_values and "full_graph=False" in str(failure())
            report[mode] = {"refused": case.reads_values} if is_refused else failure()
    return report


def failure():
    return {"failure": traceback.format_exc()}


def answer(work, make, stem, report):
    try:
        found = work(make, stem)
    except Exception:
        found = {"building": failure()}
    report.write_text(json.dumps(found))


def main(verb, library, folder, *names):
    warnings.simplefilter("ignore")
    module = importlib.import_module(f"models.of_{library}")
    cases = module.CASES | (module.WIDE if names else {})
    work = {"record": record, "check": check}[verb]
    for name in cases if names in ((), ("--wide",)) else [name for name in names if name in cases]:
        stem = Path(folder, name)
        recorded, report = Path(f"{stem}.record.json"), Path(f"{stem}.{verb}.json")
        if (verb == "record") == Path(f"{stem}.npz").exists() and recorded.exists():
            continue
        report.unlink(missing_ok=True)
        child = multiprocessing.get_context("fork").Process(
            target=answer, args=(work, cases[name], stem, report)
        )
        child.start()
        child.join(SECONDS)
        child.kill()
        if not report.exists():
            ending = "It ran out of time." if child.exitcode is None else f"Exit {child.exitcode}."
            report.write_text(json.dumps({"building": {"failure": ending}}))


if __name__ == "__main__":
    main(*sys.argv[1:])

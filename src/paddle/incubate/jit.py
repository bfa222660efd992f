"""Compiling a layer or a function for inference alone."""

from __future__ import annotations

import functools
from typing import Any

from paddle.autograd import no_grad
from paddle.jit import to_static
from paddle.nn import Layer

__all__ = ["inference", "is_inference_mode"]


def is_inference_mode(function: Any) -> bool:
    """Whether a layer or a function has been through `inference`."""
    called = function.forward if isinstance(function, Layer) else function
    return getattr(called, "_is_for_inference", False)


def inference(
    function: Any = None,
    cache_static_model: bool = False,
    save_model_dir: str | None = None,
    memory_pool_init_size_mb: int = 1000,
    precision_mode: str = "float32",
    switch_ir_optim: bool = True,
    switch_ir_debug: bool = False,
    enable_cinn: bool = False,
    with_trt: bool = False,
    trt_precision_mode: str = "float32",
    trt_use_static: bool = False,
    collect_shape: bool = False,
    enable_new_ir: bool = False,
    exp_enable_use_cutlass: bool = False,
    delete_pass_lists: list[str] | None = None,
    skip_prune_program: bool = False,
) -> Any:
    """`to_static` as one graph, without gradients. It is also a decorator.

    No model is saved, and the options that tune Paddle's predictor have no effect.
    """
    if with_trt or precision_mode != "float32":
        raise NotImplementedError(
            "inference: TensorRT and precision_mode are not supported. Use paddle.amp.auto_cast."
        )
    if function is None:
        return inference
    plain = function.forward if isinstance(function, Layer) else function
    compiled = to_static(plain, full_graph=True)

    @functools.wraps(plain)
    def run(*args: Any, **kwargs: Any) -> Any:
        with no_grad():
            return compiled(*args, **kwargs)

    vars(run)["_is_for_inference"] = True
    if not isinstance(function, Layer):
        return run
    function.forward = run  # type: ignore[method-assign]
    return function

"""The version of Paddle whose API this is, which libraries check. Oarlock has its own too."""

import importlib.metadata as _metadata

import oarlock as _oarlock
import paddle as _paddle

__all__ = [
    *("cinn", "cuda", "cuda_archs", "cudnn", "hip", "nccl", "show", "tensorrt"),
    *("xpu", "xpu_xccl", "xpu_xhpc", "xpu_xre"),
]

full_version = _paddle.__version__
major, minor, patch = full_version.split(".")
rc = "0"
is_tagged = True
commit = f"oarlock-{_oarlock.__version__}"
hip = hip_version = None


def _with_gpu(distribution: str) -> list[str]:
    """The parts of the version of one of NVIDIA's packages. There are none without a GPU."""
    if not _paddle.is_compiled_with_cuda():
        return []
    try:
        return _metadata.version(distribution).split(".")
    except _metadata.PackageNotFoundError:
        return []


def cuda() -> str:
    """NVRTC's version, as in "13.0", or "False" without a GPU."""
    return ".".join(_with_gpu("nvidia-cuda-nvrtc")[:2]) or "False"


def cudnn() -> str:
    """cuDNN's version, as in "9.13.0", or "False" without it or a GPU."""
    return ".".join(_with_gpu("nvidia-cudnn-cu13")[:3]) or "False"


def nccl() -> str:
    """NCCL's version, as in "22703" for 2.27.3, or "0" without it or a GPU."""
    parts = _with_gpu("nvidia-nccl-cu13")
    return f"{parts[0]}{parts[1]:0>2}{parts[2]:0>2}" if parts else "0"


def cuda_archs() -> list[int]:
    """The compute capabilities of the GPUs here, as in 90. Kernels are compiled on need."""
    gpus = _paddle.device.cuda
    found = (gpus.get_device_capability(index) for index in range(gpus.device_count()))
    return sorted({10 * high + low for high, low in found})


def cinn() -> str:
    """Oarlock's version, as its compiler has CINN's role."""
    return _oarlock.__version__


def tensorrt() -> str:
    """The text "None": there is no TensorRT."""
    return "None"


def xpu() -> str:
    """The text "False": Kunlun's software is not used, even on an `XPUPlace`."""
    return "False"


xpu_xre = xpu_xccl = xpu_xhpc = xpu


def mkl() -> str:
    """The text "OFF": dense kernels are generated."""
    return "OFF"


def show() -> None:
    """Print the versions."""
    versions = {"full_version": full_version, "major": major, "minor": minor, "patch": patch}
    versions |= {"rc": rc, "oarlock": _oarlock.__version__}
    versions |= {"cuda": cuda(), "cudnn": cudnn(), "nccl": nccl()}
    for name, version in versions.items():
        print(f"{name}: {version}")

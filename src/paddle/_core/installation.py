"""Notices when PaddlePaddle's own wheel shares this package's directory."""

import os

_REMEDY = (
    "Oarlock and PaddlePaddle ({name}) are both installed here, and both provide the package "
    "`paddle`, so each has overwritten some of the other's files. Give them separate environments, "
    "or run `pip uninstall {name} oarlock` and then install only the one that you want."
)


def refuse_mixed_installation(package_directory: str) -> None:
    """Raise ImportError if a PaddlePaddle distribution is installed beside the package."""
    site = os.path.dirname(package_directory)
    for entry in os.listdir(site) if os.path.isdir(site) else ():
        if entry.startswith("paddlepaddle") and entry.endswith(".dist-info"):
            raise ImportError(_REMEDY.format(name=entry.split("-")[0].replace("_", "-")))

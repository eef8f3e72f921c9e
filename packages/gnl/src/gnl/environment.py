"""What a run was made with."""

import platform
from importlib import metadata
from typing import Any

import torch

from gnl_models.neural.workers import choose_device

_PACKAGES = ("gnl", "torch", "torch-geometric", "numpy", "polars", "scipy")


def describe_environment(device: str, digests: dict[str, str]) -> dict[str, Any]:
    """Versions, hardware, and the digests of the inputs."""
    used, accelerator = choose_device(device), None
    if used.type == "cuda":
        accelerator = {"name": torch.cuda.get_device_name(used), "cuda": torch.version.cuda}
    return {
        "python": platform.python_version(),
        **{name.replace("-", "_"): metadata.version(name) for name in _PACKAGES},
        "platform": f"{platform.system()} {platform.machine()}",
        "device": str(used),
        "accelerator": accelerator,
        "threads": torch.get_num_threads(),
        "inputs": digests,
    }

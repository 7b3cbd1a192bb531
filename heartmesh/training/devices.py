"""Choosing where networks run."""

import torch

from heartmesh.core.errors import Refusal


def choose_device(name: str) -> torch.device:
    """`auto` takes CUDA only when a convolution really runs on it."""
    try:
        device = torch.device("cuda" if name == "auto" else name)
        if device.type != "cpu":
            one = torch.ones(1, 1, 1, 1, 1, device=device)
            torch.conv3d(one, one).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        if name == "auto":
            return torch.device("cpu")
        reason = str(error).partition("\n")[0]
        raise Refusal(f"The device '{name}' cannot be used: {reason}.", "Choose 'cpu' or 'auto'.") from error
    return device


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on the GPUs that have it. It has float32's range, so the loss needs no scaling."""
    enabled = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return torch.autocast("cuda" if enabled else "cpu", dtype=torch.bfloat16, enabled=enabled)

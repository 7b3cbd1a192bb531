"""Choosing where networks run."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from heartmesh.core.errors import Refusal

Result = TypeVar("Result")
_MOST_AT_ONCE = 4  # each holds a scan in memory


def choose_device(name: str) -> torch.device:
    """`auto` takes CUDA only when a convolution really runs on it."""
    return _choose(name)[0]


def explain_device(name: str) -> str:
    """The device that `choose_device` takes, and why."""
    device, reason = _choose(name)
    return f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device.type.upper()}: {reason}"


def _choose(name: str) -> tuple[torch.device, str]:
    try:
        device = torch.device("cuda" if name == "auto" else name)
        if device.type != "cpu":
            one = torch.ones(1, 1, 1, 1, 1, device=device)
            torch.conv3d(one, one).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        if name == "auto":
            has_cuda = torch.version.cuda is not None
            return torch.device("cpu"), f"CUDA does not work ({reason})" if has_cuda else "this torch has no CUDA"
        raise Refusal(f"The device '{name}' cannot be used: {reason}.", "Choose 'cpu' or 'auto'.") from error
    return device, "CUDA passed its test" if name == "auto" else "as chosen"


def side_by_side(work: Callable[[int], Result], numbers: range) -> Iterator[Result]:
    """The results in order. The cores take one number each, since a fit's tensors are too small to share out."""
    threads = torch.get_num_threads()
    if (count := min(threads, len(numbers), _MOST_AT_ONCE)) < 2:
        yield from map(work, numbers)
        return
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(threads // count,)) as pool:
            yield from pool.map(work, numbers)
    finally:
        torch.set_num_threads(threads)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for training, where the hardware has it. It has float32's range, so the loss needs no scaling.

    Inference stays in float32, so that a mesh does not depend on the machine.
    """
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:  # older versions of torch cannot tell
        is_native = hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("avx512_bf16", False)
    enabled = is_native and torch.is_grad_enabled()
    return torch.autocast(device.type if enabled else "cpu", dtype=torch.bfloat16, enabled=enabled)

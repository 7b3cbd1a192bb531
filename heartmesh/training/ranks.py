"""The processes that `torchrun` starts to train together. A lone process is rank 0 of 1."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")
_PATIENCE = timedelta(hours=12)  # the others wait while rank 0 prepares a pack


def rank() -> int:
    return distributed.get_rank() if rank_count() > 1 else 0


def rank_count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Join the other ranks, if there are any. Gives this one's device: on CUDA, a GPU of its own."""
    if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "LOCAL_RANK" not in os.environ or rank_count() > 1:
        yield device
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    has_nccl = device.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=_PATIENCE)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def gathered(value: Value) -> list[Value]:
    """Every rank's value, in their order. All must call it."""
    values = [value] * rank_count()
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values

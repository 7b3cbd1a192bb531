"""Everything that a stopped run needs to go on: weights, the optimiser's moments and the position."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from heartmesh.core.errors import Refusal
from heartmesh.core.resources import BIVENTRICLE_MODEL, WHOLE_HEART_MODEL
from heartmesh.formats.arrays import read_arrays, write_arrays

_SHIPPED = "shipped "


@dataclass
class Position:
    phase: int = 0
    steps: int = 0
    seconds: float = 0.0
    best_loss: float | None = None
    stale_checks: int = 0
    plateau_factor: float = 1.0


def inputs_of(before: bytes, model: Path | None, after: Iterable[bytes] = ()) -> str:
    """What tells one run's data and starting model from another's. The shipped model is the same in every release."""
    is_shipped = model in (WHOLE_HEART_MODEL, BIVENTRICLE_MODEL)
    digest = hashlib.sha256(before + (model.read_bytes() if model and not is_shipped else b""))
    for part in after:
        digest.update(part)
    return _SHIPPED * is_shipped + digest.hexdigest()


def save_checkpoint(
    path: Path, run: dict[str, Any], network: torch.nn.Module, optimiser: torch.optim.Optimizer, position: Position
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in state.items()}
    arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
    write_arrays(path, "checkpoint", arrays, {"run": run, "position": asdict(position), "names_shipped": True})


def load_checkpoint(
    path: Path, run: dict[str, Any], network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> Position:
    arrays, facts = read_arrays(path, "checkpoint")
    if "names_shipped" not in facts and run["inputs"].startswith(_SHIPPED):
        facts["run"]["inputs"] = run["inputs"]  # 0.2 hashed the shipped weights of its day, so this cannot be checked
    if facts["run"] != run:
        raise Refusal(
            f"{path.parent} holds a run with another recipe, seed, pack or starting model.",
            "Repeat its command to resume it, or choose another output folder.",
        )
    weights: dict[str, torch.Tensor] = {}
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in arrays.items():
        owner, *names = key.split("/")
        table = weights if owner == "network" else moments.setdefault(int(names[0]), {})
        table[names[-1]] = torch.from_numpy(array)
    network.load_state_dict(weights)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return Position(**facts["position"])

"""The one training loop: seeded, time-boxed and resumable."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress
from heartmesh.training.checkpoint import Position, load_checkpoint, save_checkpoint
from heartmesh.training.phases import Budget, Phase
from heartmesh.training.ranks import gathered, rank, rank_count

_CHECK_EVERY, _VALIDATION_SAMPLES, _WARM_UP_STEPS, _PATIENCE = 250, 12, 30, 4
_LOG = "log.jsonl"


class Task(Protocol):
    @property
    def network(self) -> torch.nn.Module: ...

    def losses(self, phase: Phase, rng: np.random.Generator, *, held_out: bool) -> dict[str, Tensor]:
        """The unweighted terms of `phase.losses`, on one sample drawn with `rng`."""

    def save(self, path: Path) -> None: ...


class _Objective(torch.nn.Module):
    """One sample's loss as a module's output, which is the form that DistributedDataParallel takes."""

    def __init__(self, task: Task, phase: Phase) -> None:
        super().__init__()
        self.network, self._losses = task.network, partial(task.losses, phase, held_out=False)
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(name.partition(".")[0] in phase.trains)

    def forward(self, rng: np.random.Generator, weights: dict[str, float]) -> tuple[Tensor, dict[str, float]]:
        terms = self._losses(rng)
        return _total(terms, weights), {name: value.item() for name, value in terms.items()}


def train(
    task: Task, phases: Sequence[Phase], budget: Budget, out: Path, seed: int, inputs: str, progress: Progress
) -> Path:
    """Train into `out`, going on from its checkpoint if it has one. Returns the model file.

    `inputs` tells this run's data from another's. Under `torchrun` the ranks share out each
    step's samples, which depend on the seed and the step alone, and rank 0 writes.
    """
    network, model, checkpoint = task.network, out / "model.safetensors", out / "checkpoint.safetensors"
    run = {"phases": [asdict(phase) for phase in phases], "seed": seed, "inputs": inputs}
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.01, foreach=True)
    at = load_checkpoint(checkpoint, run, network, optimiser) if checkpoint.exists() else Position()
    if (batch := budget.batch or rank_count()) % rank_count():
        raise Refusal(f"{rank_count()} processes cannot share a batch of {batch}.", "Choose a multiple of them.")
    if any(other != (run, at) for other in gathered((run, at))):
        raise Refusal(
            "The processes see different packs or checkpoints.", "Keep both on a disk that all of them share."
        )
    if not checkpoint.exists() and (other := next(filter(Path.exists, (model, out / _LOG)), None)):
        raise Refusal(f"{other} exists, with no checkpoint to go on from.", "Choose another output folder.")
    ends = np.cumsum([0, *(phase.share for phase in phases)]) / sum(phase.share for phase in phases)
    recent: dict[str, list[float]] = defaultdict(list)
    objective: torch.nn.Module | None = None
    out.mkdir(parents=True, exist_ok=True)

    while (used := budget.used(at.seconds, at.steps)) < 1:
        started, number = time.monotonic(), int(np.searchsorted(ends, used, side="right")) - 1
        if number != at.phase:
            at, objective = replace(at, phase=number, best_loss=None, stale_checks=0, plateau_factor=1.0), None
        phase = phases[number]
        objective = objective or _shared(_Objective(task, phase))
        through = (used - ends[number]) / (ends[number + 1] - ends[number])
        factor = at.plateau_factor if phase.schedule == "plateau" else 0.51 + 0.49 * math.cos(math.pi * through)
        optimiser.param_groups[0]["lr"] = phase.learning_rate * factor * min(1, (at.steps + 1) / _WARM_UP_STEPS)

        optimiser.zero_grad()
        rngs = [np.random.default_rng([seed, at.steps, sample]) for sample in range(rank(), batch, rank_count())]
        loss, terms = _backward(objective, rngs, phase.weights(through))
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0).isfinite():
            raise Refusal(f"Training diverged at step {at.steps}.", "Lower the recipe's learning_rate.")
        optimiser.step()
        everyone = gathered((time.monotonic() - started, terms))  # one clock, so that all change phase together
        for name, value in (pair for _, theirs in everyone for sample in theirs for pair in sample.items()):
            recent[name].append(value)
        at.steps, at.seconds = at.steps + 1, at.seconds + everyone[0][0]

        if at.steps % _CHECK_EVERY == 0 or budget.used(at.seconds, at.steps) >= 1:
            entry = {"phase": phase.name, "steps": at.steps, "minutes": round(at.seconds / 60, 2)}
            means, validation = (
                {name: float(np.mean(each)) for name, each in recent.items()},
                _validate(task, phase, at),
            )
            recent.clear()
            if rank() == 0:
                save_checkpoint(checkpoint, run, network, optimiser, at)
                task.save(model)
                with (out / _LOG).open("a", encoding="utf-8") as log:
                    print(json.dumps({**entry, "training": means, "validation": validation}), file=log)
        if at.steps % 25 == 0:
            progress(f"Training the {phase.name}: step {at.steps}, loss {loss:.3f}", used)
    if objective is None and rank() == 0:  # a finished run may have been stopped before its model was written
        task.save(model)
    return model


def _shared(objective: _Objective) -> torch.nn.Module:
    if rank_count() == 1:
        return objective
    return DistributedDataParallel(objective, broadcast_buffers=False, find_unused_parameters=True)


def _backward(
    objective: torch.nn.Module, rngs: list[np.random.Generator], weights: dict[str, float]
) -> tuple[float, list[dict[str, float]]]:
    """Leaves the gradient of the mean loss over all ranks' samples. Returns this rank's mean, and each one's terms."""
    mean, terms = 0.0, []
    for rng in rngs:
        with getattr(objective, "no_sync", nullcontext)() if rng is not rngs[-1] else nullcontext():
            loss, values = objective(rng, weights)
            (loss / len(rngs)).backward()
        mean += loss.item() / len(rngs)
        terms.append(values)
    return mean, terms


def _total(terms: dict[str, Tensor], weights: dict[str, float]) -> Tensor:
    return torch.stack([weights[name] * value for name, value in terms.items()]).sum()


@torch.no_grad()
def _validate(task: Task, phase: Phase, at: Position) -> float:
    """The loss on the same held-out samples every time. When it stalls, the plateau schedule halves the rate."""
    rngs = map(np.random.default_rng, range(rank(), _VALIDATION_SAMPLES, rank_count()))
    total = sum(_total(task.losses(phase, rng, held_out=True), phase.losses).item() for rng in rngs)
    record_validation(at, loss := sum(gathered(total)) / _VALIDATION_SAMPLES)
    return loss


def record_validation(at: Position, loss: float) -> None:
    if at.best_loss is None or loss < at.best_loss:
        at.best_loss, at.stale_checks = loss, 0
    else:
        at.stale_checks += 1
    if at.stale_checks >= _PATIENCE:
        at.plateau_factor, at.stale_checks = at.plateau_factor / 2, 0

"""The one training loop: seeded, time-boxed and resumable."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress
from heartmesh.training.checkpoint import Position, load_checkpoint, save_checkpoint
from heartmesh.training.phases import Budget, Phase

_CHECK_EVERY, _VALIDATION_SAMPLES, _WARM_UP_STEPS, _PATIENCE = 250, 12, 30, 4


class Task(Protocol):
    @property
    def network(self) -> torch.nn.Module: ...

    def losses(self, phase: Phase, rng: np.random.Generator, *, held_out: bool) -> dict[str, Tensor]:
        """The unweighted terms of `phase.losses`, on one sample drawn with `rng`."""

    def save(self, path: Path) -> None: ...


def train(
    task: Task, phases: Sequence[Phase], budget: Budget, out: Path, seed: int, inputs: Any, progress: Progress
) -> Path:
    """Train into `out`, going on from its checkpoint if it has one. Returns the model file.

    `inputs` is any JSON value that tells this run's data from another's.
    """
    network, model, checkpoint = task.network, out / "model.safetensors", out / "checkpoint.safetensors"
    run = {"phases": [asdict(phase) for phase in phases], "seed": seed, "inputs": inputs}
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.01, foreach=True)
    at = load_checkpoint(checkpoint, run, network, optimiser) if checkpoint.exists() else Position()
    ends = np.cumsum([0, *(phase.share for phase in phases)]) / sum(phase.share for phase in phases)
    recent: dict[str, list[float]] = defaultdict(list)
    out.mkdir(parents=True, exist_ok=True)

    while (used := budget.used(at.seconds, at.steps)) < 1:
        started, number = time.monotonic(), int(np.searchsorted(ends, used, side="right")) - 1
        if number != at.phase:
            at = replace(at, phase=number, best_loss=None, stale_checks=0, plateau_factor=1.0)
        phase = phases[number]
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(name.partition(".")[0] in phase.trains)
        through = (used - ends[number]) / (ends[number + 1] - ends[number])
        factor = at.plateau_factor if phase.schedule == "plateau" else 0.51 + 0.49 * math.cos(math.pi * through)
        optimiser.param_groups[0]["lr"] = phase.learning_rate * factor * min(1, (at.steps + 1) / _WARM_UP_STEPS)

        terms = task.losses(phase, np.random.default_rng([seed, at.steps]), held_out=False)
        loss = _total(terms, phase.weights(through))
        optimiser.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0).isfinite():
            raise Refusal(f"Training diverged at step {at.steps}.", "Lower the recipe's learning_rate.")
        optimiser.step()
        for name, value in terms.items():
            recent[name].append(value.item())
        at.steps += 1
        at.seconds += time.monotonic() - started

        if at.steps % _CHECK_EVERY == 0 or budget.used(at.seconds, at.steps) >= 1:
            entry = {"phase": phase.name, "steps": at.steps, "minutes": round(at.seconds / 60, 2)}
            validation = _validate(task, phase, at)
            means = {name: float(np.mean(values)) for name, values in recent.items()}
            with (out / "log.jsonl").open("a", encoding="utf-8") as log:
                print(json.dumps({**entry, "training": means, "validation": validation}), file=log)
            recent.clear()
            task.save(model)
            save_checkpoint(checkpoint, run, network, optimiser, at)
        if at.steps % 25 == 0:
            progress(f"Training the {phase.name}: step {at.steps}, loss {loss.item():.3f}", used)
    return model


def _total(terms: dict[str, Tensor], weights: dict[str, float]) -> Tensor:
    return torch.stack([weights[name] * value for name, value in terms.items()]).sum()


@torch.no_grad()
def _validate(task: Task, phase: Phase, at: Position) -> float:
    """The loss on the same held-out samples every time. When it stalls, the plateau schedule halves the rate."""
    samples = (task.losses(phase, np.random.default_rng(n), held_out=True) for n in range(_VALIDATION_SAMPLES))
    loss = float(np.mean([_total(terms, phase.losses).item() for terms in samples]))
    record_validation(at, loss)
    return loss


def record_validation(at: Position, loss: float) -> None:
    if at.best_loss is None or loss < at.best_loss:
        at.best_loss, at.stale_checks = loss, 0
    else:
        at.stale_checks += 1
    if at.stale_checks >= _PATIENCE:
        at.plateau_factor, at.stale_checks = at.plateau_factor / 2, 0

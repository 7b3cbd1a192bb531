"""Training the whole-heart model from a pack. This needs only torch, numpy, scipy and safetensors."""

from dataclasses import replace
from pathlib import Path

import torch

from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import WHOLE_HEART_RECIPE
from heartmesh.formats.recipes import read_recipe
from heartmesh.training.checkpoint import inputs_of
from heartmesh.training.devices import choose_device
from heartmesh.training.loop import train
from heartmesh.training.phases import Budget, choose_phases
from heartmesh.wholeheart.model import LinFloNet, load_model
from heartmesh.wholeheart.pack import read_pack
from heartmesh.wholeheart.recipe import Recipe
from heartmesh.wholeheart.task import WholeHeartTask


def train_whole_heart(
    pack: Path,
    out: Path,
    budget: Budget,
    *,
    recipe: Path | None = None,
    model: Path | None = None,
    phase: str | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Path:
    """Train from scratch, or on from `model`, and return the model file. The same call resumes a stopped run."""
    template, cases = read_pack(pack)
    torch.manual_seed(seed)
    if model is None:
        network = LinFloNet.untrained(read_recipe(recipe or WHOLE_HEART_RECIPE, Recipe.of), template)
    else:
        network = load_model(model)
        if recipe is not None:
            wanted = read_recipe(recipe, Recipe.of)
            sizes = replace(network.recipe, phases=[], border=network.recipe.border or wanted.border)
            if replace(wanted, phases=[]) != sizes:
                raise Refusal(f"{model} has other sizes than {recipe}.", "Leave out the model or the recipe.")
            weights, network = network.state_dict(), LinFloNet(wanted)
            network.load_state_dict(weights, strict=False)  # a model without a border network gains one
    phases = choose_phases(network.recipe.phases, phase)
    inputs = inputs_of(repr(network.recipe).encode(), model, (case.mapped.tobytes() for case in cases))
    task = WholeHeartTask(network.to(choose_device(device)), template, cases)
    return train(task, phases, budget, out, seed, inputs, progress)

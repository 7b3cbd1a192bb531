"""Training the point completion network from a pack. This needs only torch, numpy, scipy and safetensors."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from heartmesh.biventricle.model import BiventricleModel, Recipe, load_model, save_model
from heartmesh.biventricle.network import class_surfaces
from heartmesh.biventricle.pack import Studies, read_pack
from heartmesh.biventricle.parts import Parts
from heartmesh.biventricle.slicing import beating
from heartmesh.biventricle.trainable import CompletionNetwork
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import BIVENTRICLE_RECIPE
from heartmesh.core.volume import transform
from heartmesh.formats.complexes import template_hash
from heartmesh.formats.recipes import read_recipe
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.losses import nearest
from heartmesh.geometry.surfaces import unit, vertex_area_vectors
from heartmesh.training.checkpoint import inputs_of
from heartmesh.training.devices import choose_device, mixed_precision
from heartmesh.training.loop import train
from heartmesh.training.phases import Budget, Phase, choose_phases

_BATCH, _CHAMFER_BATCH, _INPUT_POINTS, _CHAMFER_POINTS, _HELD_OUT_SHARE = 16, 1, 900, 1000, 0.03
_CLASS_APART_MM = 1000.0  # shifts each class to a place of its own, so that one search serves all three


class CompletionTask:
    def __init__(self, model: BiventricleModel, studies: Studies, device: torch.device) -> None:
        self.network = CompletionNetwork.of(model.recipe.network, model.weights).to(device)
        self._model, self._studies, self._device, parts = model, studies, device, model.shape.parts
        surfaces, self._anchors = class_surfaces(parts), model.weights["anchors"]
        self._faces, self._face_classes = np.vstack(surfaces), np.repeat([1, 2, 3], [*map(len, surfaces)])
        normals = np.array([unit(vertex_area_vectors(parts.mean, faces)) for faces in surfaces])
        self._normals = tensor(normals[model.weights["classes"] - 1, self._anchors], self._device)

    def save(self, path: Path) -> None:
        self._model.weights = self.network.arrays()
        save_model(path, self._model)

    def losses(self, phase: Phase, rng: np.random.Generator, *, held_out: bool) -> dict[str, Tensor]:
        """In millimetres. The paper's two chamfer terms, and each coarse point's distance from its true place."""
        studies, device = self._studies, self._device
        split = max(int(_HELD_OUT_SHARE * len(studies.inputs)), 1)
        rows = rng.integers(*((0, split) if held_out else (split, len(studies.inputs))), size=_BATCH)
        inputs = studies.inputs[rows][:, rng.permutation(studies.inputs.shape[1])[:_INPUT_POINTS]]
        with mixed_precision(device):
            coarse, dense = self.network(tensor(inputs, device), _CHAMFER_BATCH)
        hearts = [beating(self._model.shape, studies.coefficients[row], studies.systoles[row]) for row in rows]
        hearts = [transform(studies.to_canonical[row], heart) for row, heart in zip(rows, hearts, strict=True)]
        error = coarse - tensor(np.array(hearts)[:, self._anchors], device)
        terms = defaultdict(list, anchors=[((error * self._normals).sum(2).abs() + 0.15 * error.norm(dim=2)).mean()])
        apart = _CLASS_APART_MM * self.network.classes[:, None]
        for number in range(_CHAMFER_BATCH):
            truth = tensor(hearts[number][self._faces].mean(1) + _CLASS_APART_MM * self._face_classes[:, None], device)
            terms["coarse"].append(_chamfer(coarse[number] + apart, truth, rng))
            terms["dense"].append(_chamfer((dense[number] + apart[:, None]).flatten(0, 1), truth, rng))
        return {name: torch.stack(values).mean() for name, values in terms.items() if name in phase.losses}


def _chamfer(a: Tensor, b: Tensor, rng: np.random.Generator) -> Tensor:
    """The mean Euclidean distance to the nearest point, over both directions, estimated from a sample of each."""
    samples = ((p[rng.permutation(len(p))[:_CHAMFER_POINTS]], q) for p, q in ((a, b), (b, a)))
    return torch.stack([(p - q[nearest(p, q, 2)]).norm(dim=1).mean() for p, q in samples]).mean()


def train_biventricle(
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
    shapes, studies = read_pack(pack)
    torch.manual_seed(seed)
    start = None if model is None else load_model(model)
    plan = start.recipe if start and not recipe else read_recipe(recipe or BIVENTRICLE_RECIPE, Recipe.of)
    if start and (
        start.recipe.network != plan.network or template_hash(start.shape.template) != template_hash(shapes.template)
    ):
        raise Refusal(f"{model} has other sizes or another mesh than this recipe and pack.", "Train from scratch.")
    weights = start.weights if start else CompletionNetwork.untrained(plan.network, Parts(shapes.template)).arrays()
    task = CompletionTask(BiventricleModel(shapes, plan, weights), studies, choose_device(device))
    inputs = inputs_of(repr(plan).encode() + studies.coefficients.tobytes(), model)
    phases = choose_phases(plan.phases, phase)
    return train(task, phases, budget, out, seed, inputs, progress)

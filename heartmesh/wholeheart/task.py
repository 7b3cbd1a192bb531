"""What the training loop needs to train the whole-heart model: samples and their losses."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex, compact
from heartmesh.core.volume import Grid
from heartmesh.geometry import losses
from heartmesh.geometry.fields import apply, tensor
from heartmesh.geometry.flow import integrate
from heartmesh.geometry.surfaces import unit, vertex_area_vectors
from heartmesh.training.devices import mixed_precision
from heartmesh.training.phases import Phase
from heartmesh.wholeheart.model import LinFloNet, pose_anchors, save_model
from heartmesh.wholeheart.networks import CLASSES
from heartmesh.wholeheart.pack import Case
from heartmesh.wholeheart.recipe import SURFACE_LOSSES
from heartmesh.wholeheart.samples import UNSEEN, FrameSample, frame_sample, window_sample

_REAL_SHARE = 0.25  # of samples, when the pack has both real and painted cases
_VERTICES, _VOXELS, _WINDOWS = 2000, 100_000, 2
_SLIDING_WEIGHT = 0.25  # of an error along the surface, which no image shows, against one across it


class WholeHeartTask:
    def __init__(self, network: LinFloNet, template: Complex, cases: list[Case]) -> None:
        self.network, self._template, self._cases = network, template, cases
        self._anchors = pose_anchors(template)
        self._structures = {}
        for value in anatomy.STRUCTURES.values():
            used, faces = compact(np.arange(len(template.points)), template.outward([value])[1])
            self._structures[value] = used, losses.Regularisers.of(faces, network.device)

    def save(self, path: Path) -> None:
        save_model(path, self.network)

    def losses(self, phase: Phase, rng: np.random.Generator, *, held_out: bool) -> dict[str, Tensor]:
        if "locator" in phase.losses:
            return {"locator": self._locator_loss(rng, held_out)}
        case = self._draw(rng, held_out, needs_surfaces=bool({"chamfer", "normal"} & set(phase.losses)))
        terms = self._mesh_losses(phase, case, frame_sample(case, self._anchors, self.network.frame, rng), rng)
        return {name: value for name, value in terms.items() if name in phase.losses}

    def _draw(self, rng: np.random.Generator, held_out: bool, needs_surfaces: bool = False) -> Case:
        cases = [case for case in self._cases if case.surfaces is not None or not needs_surfaces]
        if not cases:
            raise Refusal("The recipe's chamfer loss needs scans with labels.", "Prepare image and label pairs.")
        cases = [case for case in cases if case.held_out == held_out] or cases
        real = rng.random() < _REAL_SHARE
        cases = [case for case in cases if (case.source != "tissues") == real] or cases
        return cases[rng.integers(len(cases))]

    def _locator_loss(self, rng: np.random.Generator, held_out: bool) -> Tensor:
        sizes, device = self.network.recipe.locator, self.network.device
        window = Grid.cube(sizes.size, sizes.spacing_mm)
        samples = [window_sample(self._draw(rng, held_out), self._anchors, window, rng) for _ in range(_WINDOWS)]
        heart, places = torch.stack([s.heart for s in samples]), torch.stack([s.places for s in samples])
        heart, places = heart.to(device), places.to(device)
        with mixed_precision(device):
            logits, found = self.network.locator(torch.stack([s.image for s in samples])[:, None].to(device))
        weights = heart / (heart.sum((1, 2, 3), keepdim=True) + 20)
        error_mm = (weights * (found - places).abs().mean(-1)).sum() / _WINDOWS
        return 10 * binary_cross_entropy_with_logits(logits, heart) + error_mm / 10

    def _mesh_losses(
        self, phase: Phase, case: Case, sample: FrameSample, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """Lengths are in units of the frame's side, as in the paper."""
        network, template, terms = self.network, self._template, {}
        device, side, whole = network.device, network.side_mm, bool(SURFACE_LOSSES & set(phase.losses))
        chosen = np.arange(len(template.points)) if whole else rng.integers(len(template.points), size=_VERTICES)
        start, image = tensor(template.points[chosen], device), sample.image.to(device)
        if "flow" in phase.trains:
            prediction = network(image)
            placed = apply(prediction.linear, start)
            steps = network.recipe.flow.steps
            moved, log_volume = integrate(prediction.velocity, network.flow_grid, placed.detach(), steps)
            terms["volume"] = losses.collapse(log_volume)
            if "classes" in phase.losses:
                terms["classes"] = _class_loss(prediction.logits, sample.classes.to(device), rng)
        else:
            moved = placed = apply(network.linear_stage(image), start)
        if {"vertices", "linear_vertices"} & set(phase.losses):
            known = case.place(template.points)
            normals = tensor(unit(vertex_area_vectors(known, template.faces)[chosen]))
            goal = sample.warp.inverse(tensor(known[chosen]))
            goal, normals = goal.to(device), sample.warp.inverse_normals(goal, normals).to(device)
            for name, error in {"vertices": moved - goal, "linear_vertices": placed - goal}.items():
                terms[name] = ((error * normals).sum(1).abs() + _SLIDING_WEIGHT * error.norm(dim=1)).mean() / side
        return terms | (self._surface_losses(moved / side, case, sample) if whole else {})

    def _surface_losses(self, points: Tensor, case: Case, sample: FrameSample) -> dict[str, Tensor]:
        """The paper's terms, each the mean over the structures."""
        parts: dict[str, list[Tensor]] = defaultdict(list)
        for value, (used, smooth) in self._structures.items():
            ours = points[used]
            parts["edge"].append(smooth.edge(ours))
            parts["face_normal"].append(smooth.face_normal(ours))
            parts["laplacian"].append(smooth.laplacian(ours))
            if case.surfaces is not None and len(rows := tensor(case.surfaces[case.surfaces[:, 6] == value])):
                theirs = sample.warp.inverse(rows[:, :3])
                normals = sample.warp.inverse_normals(theirs, rows[:, 3:6]).to(points.device)
                theirs = theirs.to(points.device) / self.network.side_mm
                our_normals = losses.vertex_normals(ours, smooth.faces)
                parts["chamfer"].append(losses.chamfer(ours, theirs))
                parts["normal"].append(losses.normal_consistency(ours, our_normals, theirs, normals))
        return {name: torch.stack(values).mean() for name, values in parts.items()}


def _class_loss(logits: Tensor, classes: Tensor, rng: np.random.Generator) -> Tensor:
    """Cross-entropy and soft Dice, on a random share of the voxels that the scan covers."""
    chosen = torch.from_numpy(np.sort(rng.integers(classes.numel(), size=_VOXELS))).to(logits.device)
    chosen = chosen[classes.flatten()[chosen] != UNSEEN]
    log_shares = logits.movedim(0, -1).reshape(-1, CLASSES).index_select(0, chosen).T.contiguous().log_softmax(0)
    truth = (classes.flatten()[chosen] == torch.arange(CLASSES, device=logits.device)[:, None]).float()
    shares = log_shares.exp()
    dice = (2 * (shares * truth).sum(1) + 1) / (shares.sum(1) + truth.sum(1) + 1)
    return -2 * (log_shares * truth).sum() / max(len(chosen), 1) + 1 - dice[1:].mean()

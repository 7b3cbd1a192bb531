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
from heartmesh.wholeheart.border_task import border_loss
from heartmesh.wholeheart.borders import Borders
from heartmesh.wholeheart.model import LinFloNet, pose_anchors, save_model
from heartmesh.wholeheart.networks import CLASSES, FlowStage
from heartmesh.wholeheart.pack import DOUBTFUL, Case
from heartmesh.wholeheart.recipe import SURFACE_LOSSES
from heartmesh.wholeheart.samples import UNSEEN, FrameSample, frame_sample, window_sample
from heartmesh.wholeheart.synthesis import nearest_values

_REAL_SHARE = 0.35  # of samples, when the pack has both real and painted cases
_VERTICES, _VOXELS, _WINDOWS, _PATCHES = 2000, 80_000, 2, 2
_SLIDING_WEIGHT = 0.25  # of an error along the surface, which no image shows, against one across it


class WholeHeartTask:
    def __init__(self, network: LinFloNet, template: Complex, cases: list[Case]) -> None:
        self.network, self._template, self._cases = network, template, cases
        self._anchors, self._borders = pose_anchors(template), Borders.of(template)
        self._structures = {}
        for value in anatomy.STRUCTURES.values():
            used, faces = compact(np.arange(len(template.points)), template.outward([value])[1])
            self._structures[value] = used, losses.Regularisers.of(faces, network.device)

    def save(self, path: Path) -> None:
        save_model(path, self.network)

    def losses(self, phase: Phase, rng: np.random.Generator, *, held_out: bool) -> dict[str, Tensor]:
        if "locator" in phase.losses:
            return {"locator": self._locator_loss(rng, held_out)}
        if "border" in phase.losses and (border := self.network.border):
            cases = (self._draw(rng, held_out, labelled=True) for _ in range(_PATCHES))
            each = [border_loss(border, self._template, self._borders, case, rng) for case in cases]
            return {"border": torch.stack(each).mean()}
        case = self._draw(rng, held_out, needs_surfaces=bool({"chamfer", "normal"} & set(phase.losses)))
        terms = self._mesh_losses(phase, case, frame_sample(case, self._anchors, self.network.frame, rng), rng)
        return {name: value for name, value in terms.items() if name in phase.losses}

    def _draw(
        self, rng: np.random.Generator, held_out: bool, needs_surfaces: bool = False, labelled: bool = False
    ) -> Case:
        cases = [case for case in self._cases if case.surfaces is not None or not needs_surfaces]
        if not cases:
            raise Refusal("The recipe's chamfer loss needs scans with labels.", "Prepare image and label pairs.")
        if labelled:  # a model's own labels teach it nothing about a border's exact place
            cases = [case for case in cases if case.surfaces is not None or case.source == "tissues"] or cases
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
                terms["classes"] = _class_loss(network.flow, prediction.features, sample.classes.to(device), rng)
        else:
            moved = placed = apply(network.linear_stage(image), start)
        if {"vertices", "linear_vertices"} & set(phase.losses):
            known = case.place(template.points)
            normals = tensor(unit(vertex_area_vectors(known, template.faces)[chosen]))
            goal = sample.warp.inverse(tensor(known[chosen]))
            goal, normals = goal.to(device), sample.warp.inverse_normals(goal, normals).to(device)
            sure = tensor(nearest_values(case.labels, tensor(known[chosen]))[0] != DOUBTFUL, device)
            for name, error in {"vertices": moved - goal, "linear_vertices": placed - goal}.items():
                distance = (error * normals).sum(1).abs() + _SLIDING_WEIGHT * error.norm(dim=1)
                terms[name] = (sure * distance).mean() / side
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


def _class_loss(flow: FlowStage, features: Tensor, classes: Tensor, rng: np.random.Generator) -> Tensor:
    """Cross-entropy and soft Dice, on a random share of the voxels that the scan covers."""
    (a, b, c, _), stride = features.shape, len(classes) // len(features)
    cells = torch.from_numpy(np.sort(rng.permutation(a * b * c)[: _VOXELS // stride**3])).to(features.device)
    classes = classes.view(a, stride, b, stride, c, stride).permute(1, 3, 5, 0, 2, 4).reshape(stride**3, -1)
    classes = classes[:, cells].flatten()
    seen = classes != UNSEEN
    log_shares = flow.logits(features.flatten(0, 2).index_select(0, cells)).flatten(1).log_softmax(0)
    truth = (classes == torch.arange(CLASSES, device=features.device)[:, None]).float()
    shares = log_shares.exp() * seen
    dice = (2 * (shares * truth).sum(1) + 1) / (shares.sum(1) + truth.sum(1) + 1)
    return -2 * (log_shares * truth).sum() / seen.sum().clamp(min=1) + 1 - dice[1:].mean()

"""Running the linear and flow stages on a scan."""

from dataclasses import dataclass

import numpy as np
import torch

from heartmesh.core import anatomy
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid
from heartmesh.geometry.fields import tensor
from heartmesh.geometry.flow import Deformation, Flow
from heartmesh.geometry.surfaces import similarity
from heartmesh.wholeheart.intensity import normalise
from heartmesh.wholeheart.locating import Sighting
from heartmesh.wholeheart.model import LinFloNet, pose_anchors
from heartmesh.wholeheart.scans import Scan
from heartmesh.wholeheart.targets import Shares


@dataclass(frozen=True)
class Answer:
    """What the networks say. `image`, which is NaN outside the scan, and `probabilities` lie on `frame`."""

    sighting: Sighting
    deformation: Deformation
    frame: Grid
    image: Array
    probabilities: Array

    @property
    def shares(self) -> Shares:
        values = anatomy.STRUCTURES.values()
        return {value: self.probabilities[value] for value in values if self.probabilities[value].max() > 0.5}


def run_networks(scan: Scan, model: LinFloNet, template: Complex, sighting: Sighting) -> Answer:
    """The first pass only corrects the pose, so that the answer hardly depends on where the search began."""
    anchors, rough = pose_anchors(template), _run(scan, model, sighting, sighting.pose)
    return _run(scan, model, sighting, similarity(anchors, rough.deformation(anchors)))


def run_again(scan: Scan, model: LinFloNet, first: Answer) -> Answer:
    """For another phase of the same heart. Pose and linear map stay, so that only the flow differs."""
    return _run(scan, model, first.sighting, first.deformation.pose, first.deformation.linear)


@torch.no_grad()
def _run(scan: Scan, model: LinFloNet, sighting: Sighting, pose: Array, linear: Array | None = None) -> Answer:
    image, device = scan.on(model.frame.moved(pose)), model.device
    prediction = model(
        tensor(normalise(image, scan.modality), device), None if linear is None else tensor(linear, device)
    )
    flow = Flow(prediction.velocity.cpu().half().numpy(), model.flow_grid, model.recipe.flow.steps)
    deformation = Deformation(pose, prediction.linear.cpu().numpy().astype(np.float64), (flow,))
    return Answer(sighting, deformation, model.frame, image, model.probabilities(prediction).cpu().numpy())

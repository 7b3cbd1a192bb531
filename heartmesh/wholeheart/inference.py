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

_PASSES = 2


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


@torch.no_grad()
def run_networks(scan: Scan, model: LinFloNet, template: Complex, sighting: Sighting) -> Answer:
    """The first pass only corrects the pose, so that the answer hardly depends on where the search began."""
    anchors, pose = pose_anchors(template), sighting.pose
    for _ in range(_PASSES):
        image = scan.on(model.frame.moved(pose))
        prediction = model(tensor(normalise(image, scan.modality), model.device))
        flow = Flow(prediction.velocity.cpu().numpy(), model.flow_grid, model.recipe.flow.steps)
        deformation = Deformation(pose, prediction.linear.cpu().numpy().astype(np.float64), (flow,))
        pose = similarity(anchors, deformation(anchors))
    return Answer(sighting, deformation, model.frame, image, prediction.logits.contiguous().softmax(0).cpu().numpy())

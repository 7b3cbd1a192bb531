"""LinFlo-Net with its locator, and the file that holds them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor, nn

from heartmesh.core.anatomy import CHAMBERS, MYOCARDIUM
from heartmesh.core.kept import kept
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, affine_matrix
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.geometry.fields import sample_unit, tensor, to_unit
from heartmesh.geometry.flow import clip_speed
from heartmesh.training.devices import mixed_precision
from heartmesh.wholeheart.borders import BorderNet
from heartmesh.wholeheart.networks import FlowStage, LinearStage, Locator, linear_matrix
from heartmesh.wholeheart.recipe import Recipe

FRAME_CENTRE = np.array([-2.0, 0.0, 17.0])
"""The middle, in template space, of the box that the linear and flow stages see."""
_DISTANCE_UNIT_MM, _VELOCITY_UNIT_MM = 20.0, 1.5


@dataclass(frozen=True)
class Prediction:
    linear: Tensor
    velocity: Tensor
    features: Tensor


class LinFloNet(nn.Module):
    """It works in template space: the locator's pose has brought the heart to about the template's place and size."""

    template_distance: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        shape, spacing = recipe.frame.shape, recipe.frame.spacing_mm
        origin = FRAME_CENTRE - spacing * (np.array(shape) - 1) / 2
        self.frame = Grid(tuple(shape), affine_matrix(spacing * np.eye(3), origin))
        self.flow_grid = coarser(self.frame, recipe.flow.stem_stride)
        self.side_mm = max(shape) * spacing
        self.locator = Locator(recipe.locator)
        self.linear = LinearStage(recipe.linear, shape)
        self.flow = FlowStage(recipe.flow)
        self.border = BorderNet(recipe.border) if recipe.border else None
        self.register_buffer("template_distance", torch.zeros(1, *shape))

    @staticmethod
    def untrained(recipe: Recipe, template: Complex) -> "LinFloNet":
        model = LinFloNet(recipe)
        on_surface = np.vstack([template.points, template.points[template.faces].mean(1)])
        tree = cKDTree(on_surface, compact_nodes=False, balanced_tree=False)
        distance = tree.query(model.frame.points(), distance_upper_bound=2 * _DISTANCE_UNIT_MM, workers=-1)[0]
        model.template_distance[0] = tensor(np.minimum(distance / _DISTANCE_UNIT_MM, 2))
        return model

    @property
    def device(self) -> torch.device:
        return self.template_distance.device

    def linear_stage(self, image: Tensor) -> Tensor:
        with mixed_precision(self.device):
            parameters = self.linear(image[None, None])
        return linear_matrix(parameters, tensor(FRAME_CENTRE, self.device), self.side_mm)

    def moved_distance(self, linear: Tensor) -> Tensor:
        """The template's distance map under the same linear map as the template."""
        origins = self.frame.moved(to_unit(self.frame) @ np.linalg.inv(linear.detach().cpu().numpy())).points()
        return sample_unit(self.template_distance, tensor(origins, self.device))[..., 0]

    def forward(self, image: Tensor, linear: Tensor | None = None) -> Prediction:
        linear = self.linear_stage(image) if linear is None else linear
        channels = torch.stack([image, self.moved_distance(linear)])[None]
        with mixed_precision(self.device):
            velocity, features = self.flow(channels)
        # The paper's limit is for one step, in units of the frame's side. Our field is for all steps together.
        limit_mm = self.recipe.flow.clip * self.side_mm * self.recipe.flow.steps
        return Prediction(linear, clip_speed(_VELOCITY_UNIT_MM * velocity, limit_mm), features)

    def probabilities(self, prediction: Prediction) -> Tensor:
        """Of each class, on the frame."""
        cells = self.flow.logits(prediction.features).softmax(0).unflatten(1, (self.recipe.flow.stem_stride,) * 3)
        return cells.permute(0, 4, 1, 5, 2, 6, 3).reshape(-1, *self.frame.shape)


def pose_anchors(template: Complex) -> Array:
    """The template points whose best similarity to their deformed places is a heart's pose."""
    return template.surface((MYOCARDIUM, *CHAMBERS)).points[::40]


def coarser(grid: Grid, stride: int) -> Grid:
    """The centres of the blocks of `stride` voxels a side."""
    shape = tuple(size // stride for size in grid.shape)
    return Grid(shape, grid.affine @ affine_matrix(stride * np.eye(3), (stride - 1) / 2))


def save_model(path: Path, model: LinFloNet) -> None:
    weights: dict[str, Array] = {name: value.cpu().half().numpy() for name, value in model.state_dict().items()}
    write_arrays(path, "whole-heart model", weights, {"recipe": asdict(model.recipe)})


def load_model(path: Path) -> LinFloNet:
    weights, facts = read_arrays(path, "whole-heart model")
    model = LinFloNet(Recipe.of(facts["recipe"]))
    model.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return model


kept_model = kept(load_model)

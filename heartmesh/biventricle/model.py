"""The biventricle model file: the shape model, and the network that was trained on it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg

from heartmesh.biventricle.measurements import Measurer
from heartmesh.biventricle.network import NetworkSizes, complete, features
from heartmesh.biventricle.rv_wall import RvWall
from heartmesh.biventricle.shape_model import ShapeModel
from heartmesh.biventricle.shapes import Shapes
from heartmesh.biventricle.solver import Solver
from heartmesh.core.contours import Contours
from heartmesh.core.kept import kept
from heartmesh.core.volume import Array, transform
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.training.phases import Phase

CELL_MM = 4.5
"""Contours are thinned to one point in each cell of this size."""
_KIND = "biventricle model"
_CLOUD_SIGMA_MM = 3.0


@dataclass(frozen=True)
class Recipe:
    network: NetworkSizes
    phases: list[Phase]

    @staticmethod
    def of(table: dict[str, Any]) -> "Recipe":
        phases = [Phase(**phase) for phase in table["phases"]]
        for phase in phases:
            phase.check(parts={"encoder", "decoder", "folding"}, losses={"coarse", "dense", "anchors"})
        return Recipe(NetworkSizes(**table["network"]), phases)


class BiventricleModel:
    def __init__(self, shapes: Shapes, recipe: Recipe, weights: dict[str, Array]) -> None:
        self.shape, self.recipe, self.weights = ShapeModel(shapes), recipe, weights
        self.solver, self.rv_wall, self.measurer = (
            Solver(self.shape),
            RvWall(self.shape.parts),
            Measurer(self.shape.parts),
        )

    def complete(self, contours: Contours, pose: Array) -> tuple[Array, Array]:
        """The coarse and dense clouds of thinned contours, in their space. `pose` is affine, from the model's space."""
        inputs = features(self.shape.parts, contours.moved(np.linalg.inv(pose)))
        coarse, dense = complete(self.weights, inputs[None])
        return transform(pose, coarse[0]), transform(pose, dense.reshape(-1, 3))

    def fit_to_cloud(self, coarse: Array) -> Array:
        """The coefficients of the shape nearest to a coarse cloud, whose points each stand for a known vertex."""
        anchors, rows, factor = self._cloud_system
        return linalg.cho_solve(factor, rows.T @ (coarse - self.shape.parts.mean[anchors]).ravel())

    @cached_property
    def _cloud_system(self) -> tuple[Array, Array, Any]:
        anchors = self.weights["anchors"]
        rows = self.shape.basis[(3 * anchors[:, None] + np.arange(3)).ravel()].astype(float)
        return anchors, rows, linalg.cho_factor(rows.T @ rows + _CLOUD_SIGMA_MM**2 * np.eye(rows.shape[1]))

    @property
    def dense_classes(self) -> Array:
        return np.repeat(self.weights["classes"], self.recipe.network.patch**2)


def save_model(path: Path, model: BiventricleModel) -> None:
    arrays, facts = model.shape.shapes.to_arrays()
    arrays |= {f"network/{name}": value for name, value in model.weights.items()}
    write_arrays(path, _KIND, arrays, facts | {"recipe": asdict(model.recipe)})


def load_model(path: Path) -> BiventricleModel:
    arrays, facts = read_arrays(path, _KIND)
    weights = {name.removeprefix("network/"): value for name, value in arrays.items() if name.startswith("network/")}
    return BiventricleModel(Shapes.from_arrays(arrays, facts), Recipe.of(facts["recipe"]), weights)


@kept
def kept_model(path: Path) -> BiventricleModel:
    """Widening the shape model costs as much as fitting a frame. On one thread, it rounds alike in every process."""
    from threadpoolctl import threadpool_limits  # training does without it

    with threadpool_limits(1, "blas"):
        return load_model(path)

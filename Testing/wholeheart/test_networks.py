import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from heartmesh.core.resources import PAPER_RECIPE, WHOLE_HEART_MODEL, WHOLE_HEART_RECIPE
from heartmesh.core.volume import Grid, transform
from heartmesh.formats.recipes import read_recipe
from heartmesh.geometry.fields import sample, tensor
from heartmesh.wholeheart.augmentation import random_affine, random_warp
from heartmesh.wholeheart.hounsfield import infer_modality
from heartmesh.wholeheart.intensity import normalise
from heartmesh.wholeheart.model import LinFloNet, load_model
from heartmesh.wholeheart.networks import linear_matrix
from heartmesh.wholeheart.recipe import Recipe
from support.shapes import sphere


@pytest.fixture(scope="module")
def untrained(template):
    return LinFloNet.untrained(read_recipe(WHOLE_HEART_RECIPE, Recipe.of), template)


@torch.no_grad()
def test_an_untrained_model_is_the_identity(untrained):
    prediction = untrained(torch.rand(untrained.frame.shape))
    assert torch.equal(prediction.linear, torch.eye(4))
    assert not prediction.velocity.any()


def test_the_linear_stage_scales_then_rotates_then_shifts_about_the_centre():
    scales, angles, shift, centre = np.array([[1.2, 0.8, 1.1], [0.3, -0.2, 0.5], [0.1, 0.2, -0.1], [5, 6, 7]])
    matrix, points = linear_matrix(tensor(np.r_[np.log(scales), angles, shift]), tensor(centre), 100), sphere(20, 30)[0]
    expected = Rotation.from_euler("xyz", angles).apply((points - centre) * scales) + centre + 100 * shift
    assert transform(matrix.numpy(), points) == pytest.approx(expected, abs=1e-4)


def test_the_distance_map_moves_with_the_template(untrained, template):
    matrix = random_affine(np.random.default_rng(1), np.zeros(3), degrees=15, scale=0, shear=0, shift_mm=4)
    points = np.random.default_rng(0).uniform(-45, 45, (500, 3))
    found = 20 * sample(untrained.moved_distance(tensor(matrix))[None], untrained.frame, tensor(points))[:, 0].numpy()
    assert np.abs(found - cKDTree(transform(matrix, template.points)).query(points)[0]).mean() < 0.4


def test_the_papers_normalisation():
    assert normalise(np.array([[[-1000, -375, 0, 750, 3000, np.nan]]]), "ct")[0, 0].tolist() == [-1, -0.5, 0, 1, 1, -1]
    ramp = np.arange(1001.0).reshape(1, 1, -1)
    assert normalise(ramp, "mr")[0, 0, [0, 200, 595, 990, 1000]] == pytest.approx([-1, -1, 0, 1, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("low", "high", "modality"),
    [
        (-1024, 400, "ct"),
        (-110, 500, "ct"),
        (-3024, 100, "ct"),
        (0, 255, "mr"),
        (-2, 5, "mr"),
        (-32768, 20000, "mr"),
    ],
)
def test_modality_is_inferred(low, high, modality):
    assert infer_modality(np.random.default_rng(0).uniform(low, high, (20, 20, 20))) == modality


def test_augmentation_carries_points_and_normals_consistently():
    rng = np.random.default_rng(3)
    matrix = random_affine(rng, np.zeros(3), degrees=20, scale=0.1, shear=0.1, shift_mm=5)
    warp, (normals, _) = random_warp(Grid.cube(48, 3.0), matrix, rng, 9), sphere(200)
    points = warp.inverse(tensor(40 * normals))
    assert warp(points).numpy() == pytest.approx(40 * normals, abs=0.05)
    along = tensor(40 * normals + 0.3 * np.cross(normals, [0.6, 0, 0.8]))
    assert ((warp.inverse(along) - points) * warp.inverse_normals(points, tensor(normals))).sum(1).abs().max() < 0.02


def test_the_papers_recipe_has_its_table_1():
    recipe = read_recipe(PAPER_RECIPE, Recipe.of)
    linear, flow = recipe.phases[1:]
    assert (recipe.frame.shape, recipe.flow.clip, linear.trains, flow.trains) == (
        [128] * 3,
        0.0075,
        ["linear"],
        ["flow"],
    )
    assert flow.losses == {"chamfer": 1, "normal": 0.2, "volume": 0.005, "edge": 50, "face_normal": 1, "laplacian": 30}
    assert (flow.learning_rate, flow.schedule) == (5e-5, "plateau")


def test_the_shipped_model_follows_the_shipped_recipe_and_is_small():
    assert load_model(WHOLE_HEART_MODEL).recipe == read_recipe(WHOLE_HEART_RECIPE, Recipe.of)
    assert WHOLE_HEART_MODEL.stat().st_size < 12e6

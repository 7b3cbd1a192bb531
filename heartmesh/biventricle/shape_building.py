"""A statistical shape model from whole-heart label maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from heartmesh.biventricle.shapes import Shapes
from heartmesh.core.anatomy import AORTA, LA, LV, MYOCARDIUM, PULMONARY_ARTERY, RA, RV, STRUCTURES
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.progress import Progress, silent
from heartmesh.core.ventricles import RV_WALL, WALL
from heartmesh.core.volume import Array, Grid, Volume, transform
from heartmesh.formats.datasets import list_cases
from heartmesh.formats.labels import read_labels
from heartmesh.geometry.fitting import Stage
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.geometry.label_cleaning import make_manifold, nearest_labels, smooth_labels
from heartmesh.geometry.masks import distance_to, near
from heartmesh.geometry.surfaces import similarity
from heartmesh.wholeheart.fit import FROM_SCRATCH, Carried, fit, fit_labels
from heartmesh.wholeheart.label_checks import check_labels
from heartmesh.wholeheart.targets import heart_target, label_shares, seen_in
from heartmesh.wholeheart.template import load_template
from heartmesh.wholeheart.template_builder import named_complex

_VOXEL_MM, _EDGE_MM, _RV_WALL_MM, _MOST_MODES = 0.8, 3.0, 3.4, 24
_PLUG = 20
_INTERFACES = {
    (LV, _PLUG + LA): "mitral_valve",
    (LV, _PLUG + AORTA): "aortic_valve",
    (RV, _PLUG + RA): "tricuspid_valve",
    (RV, _PLUG + PULMONARY_ARTERY): "pulmonary_valve",
    (MYOCARDIUM, LV): "lv_endocardium",
    (MYOCARDIUM, RV): "rv_septum",
    (RV, RV_WALL): "rv_free_wall",
}
_WALLS = {MYOCARDIUM: "lv_epicardium", RV_WALL: "rv_epicardium", LV: "lv_opening", RV: "rv_opening"}
_CLOSE = (Stage(knots_mm=7, iterations=80, rate_mm=0.15, steps=1, stiffness=2),) * 2


def build_shapes(mean: Path, sources: Sequence[tuple[Path, str]], progress: Progress = silent) -> Shapes:
    """`mean` is the heart that gives the mesh, in the first source's scheme. A source is a folder and its scheme.

    Each source becomes a family of modes of its own, so that a fit can lean on the one that the patient resembles.
    """
    progress("Building the mesh", 0.0)
    whole, labels = load_template(), read_labels(mean, sources[0][1])
    if missing := [name for name, value in STRUCTURES.items() if not (labels.array == value).any()]:
        raise Refusal(f"{mean} lacks: {', '.join(missing)}.", "The mean heart needs all seven structures.")
    # The mesh goes into the whole-heart template's space, so that fits of that template, atria and all, carry it.
    to_template = similarity(fit_labels(whole, labels).placed, whole.points)
    template = ventricle_template(Volume(labels.array, to_template @ labels.affine))
    families = []
    for number, (folder, scheme) in enumerate(sources):
        shapes = []
        for entry in list_cases(folder, labelled=True):
            if entry.labels is not None and entry.labels.resolve() != mean.resolve():
                progress(f"Fitting {entry.name}", (number + 0.5) / len(sources))
                shapes.append(_fitted(template, whole, read_labels(entry.labels, scheme)) - template.points)
        if not shapes:
            raise Refusal(f"{folder} has no label maps besides the mean.", "Give several hearts.")
        _, spreads, modes = np.linalg.svd(np.reshape(shapes, (len(shapes), -1)), full_matrices=False)
        families.append((modes * spreads[:, None] / len(shapes) ** 0.5)[:_MOST_MODES].reshape(-1, *shapes[0].shape))
    return Shapes(template, families)


def ventricle_template(labels: Volume) -> Complex:
    """Both pools, the LV muscle and an RV wall, with the four valves named."""
    grid = Grid.around(transform(labels.affine, np.argwhere(np.isin(labels.array, (MYOCARDIUM, RV)))), _VOXEL_MM, 10)
    given = smooth_labels(nearest_labels(labels, grid), 1.0)
    array = given * np.isin(given, (MYOCARDIUM, LV, RV))
    for pool, wall, beyond, thickness in (
        (LV, MYOCARDIUM, (LA, AORTA), 2.2),
        (RV, RV_WALL, (RA, PULMONARY_ARTERY), _RV_WALL_MM),
    ):
        from_pool = distance_to(array == pool, _VOXEL_MM, thickness + 3)
        array[(from_pool <= thickness) & (array == 0)] = wall
        for value in beyond:  # the wall ends about level with the valve
            past = distance_to(given == value, _VOXEL_MM, thickness + 3) < from_pool - _VOXEL_MM / 2
            array[past & (from_pool < thickness + 2) & ~np.isin(given, (MYOCARDIUM, LV, RV))] = _PLUG + value
    solid = np.isin(array, (MYOCARDIUM, LV, RV, RV_WALL))
    crevices = (array == 0) & ~near(~near(solid, _VOXEL_MM, 2.5), _VOXEL_MM, 2.5 + _VOXEL_MM / 2)
    array[crevices & (distance_to(array == RV_WALL, _VOXEL_MM, 6) < 5)] = RV_WALL
    array = smooth_labels(array, 1.0)
    make_manifold(array, [(MYOCARDIUM,), (LV,), (RV,), (RV_WALL,), WALL, (MYOCARDIUM, LV)])
    template = named_complex(Volume(array, grid.affine), RV_WALL, _INTERFACES, _WALLS, _EDGE_MM)
    if not set(_INTERFACES.values()) <= set(template.face_names.values()):
        raise Refusal("In the mean heart, not all four valves join two pools.", "Choose a heart in which they do.")
    if count := len(intersecting_faces(template.points, template.faces)):
        raise Refusal(f"The mean heart's mesh has {count} intersecting faces.", "Choose a smoother heart.")
    return template


def _fitted(template: Complex, whole: Complex, labels: Volume) -> Array:
    """The template's points on this heart, with its place, turn and size taken out."""
    check_labels(labels, whole)
    has_muscle = bool((labels.array == MYOCARDIUM).any())
    deformation = fit_labels(whole, labels, FROM_SCRATCH if has_muscle else FROM_SCRATCH[:2]).deformation
    points = deformation(template.points)
    if has_muscle:
        pose = deformation.pose
        grid = Grid.around(deformation.before_pose(template.points)[0], 1.0, 8)
        ventricles = replace(labels, array=labels.array * np.isin(labels.array, (MYOCARDIUM, LV, RV)))
        target = heart_target(template, label_shares(ventricles, grid.moved(pose)), grid, seen_in(labels.grid, pose))
        points = fit(template, Carried.of(template, deformation), target, _CLOSE).placed
    return transform(similarity(points, template.points), points)

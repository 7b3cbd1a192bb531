"""The paper's Table 1: the network alone, on simulated studies of shapes that it has not seen."""

import time

import numpy as np
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

from heartmesh.biventricle.model import CELL_MM, BiventricleModel
from heartmesh.biventricle.network import class_surfaces
from heartmesh.biventricle.posing import find_pose
from heartmesh.biventricle.slicing import LEVELS, Protocol, beating, random_coefficients, random_systole, simulate
from heartmesh.core.progress import Progress, silent
from heartmesh.core.volume import Array
from heartmesh.geometry.closest import distances
from heartmesh.geometry.surfaces import area_vectors

_STREAM = 2**31  # a seed of three numbers, which `prepare` never uses


@threadpool_limits.wrap(limits=1, user_api="blas")
def evaluate_biventricle(model: BiventricleModel, count: int, progress: Progress = silent) -> list[dict[str, object]]:
    """A row for each level of misalignment. Chamfer is the mean over both directions, to as many true points."""
    parts, rows = model.shape.parts, []
    for done, level in enumerate(LEVELS):
        progress(f"Evaluating {level} misalignment", done / len(LEVELS))
        scores = []
        for number in range(count):
            rng = np.random.default_rng([_STREAM, number, 1])
            heart = beating(model.shape, random_coefficients(model.shape, rng), random_systole(rng))
            study = simulate(parts, heart, level, Protocol(), rng)[0]
            pose, started = find_pose(model.solver, study, study.frames[0]), time.perf_counter()
            cloud = model.complete(study.frames[0].thinned(CELL_MM), pose.affine)[1]
            milliseconds, faces = 1000 * (time.perf_counter() - started), np.vstack(class_surfaces(parts))
            truth = _sample(heart, faces, len(cloud), rng)
            chamfer = np.mean([cKDTree(a).query(b)[0].mean() for a, b in ((cloud, truth), (truth, cloud))])
            scores.append((chamfer, distances(heart, faces, cloud[::4]).mean(), milliseconds))
        means, spread = np.mean(scores, 0).round(3).tolist(), round(float(np.std(scores, 0)[0]), 3)
        rows.append(
            {
                "level": level,
                "chamfer_mm": means[0],
                "chamfer_sd_mm": spread,
                "to_surface_mm": means[1],
                "time_ms": round(means[2]),
            }
        )
    return rows


def _sample(points: Array, faces: Array, count: int, rng: np.random.Generator) -> Array:
    areas = np.linalg.norm(area_vectors(points, faces), axis=1)
    corners = points[faces[rng.choice(len(faces), count, p=areas / areas.sum())]]
    return (rng.dirichlet([1, 1, 1], count)[:, None] @ corners)[:, 0]

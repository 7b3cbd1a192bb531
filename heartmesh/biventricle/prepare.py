"""Simulating the studies of a biventricle pack."""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from heartmesh.biventricle.model import CELL_MM
from heartmesh.biventricle.network import features
from heartmesh.biventricle.pack import Studies, write_pack
from heartmesh.biventricle.posing import find_pose
from heartmesh.biventricle.shape_model import ShapeModel
from heartmesh.biventricle.shapes import Shapes
from heartmesh.biventricle.slicing import LEVELS, Protocol, beating, random_coefficients, random_systole, simulate
from heartmesh.biventricle.solver import Solver
from heartmesh.core.progress import Progress, silent

_POINTS = 1024


def prepare_biventricle(pack: Path, shapes: Shapes, count: int, seed: int = 0, progress: Progress = silent) -> None:
    """Half follow the paper's protocol. The rest lack views or slices, or are noisy or open at the base."""
    model, rows = ShapeModel(shapes), []
    solver = Solver(model)
    with threadpool_limits(1):
        for number in range(count):
            if number % 200 == 0:
                progress("Simulating studies", number / count)
            rng = np.random.default_rng([seed, number])
            coefficients, systole = random_coefficients(model, rng), random_systole(rng)
            protocol = Protocol.random(rng) if number % 2 else Protocol()
            study = simulate(
                model.parts, beating(model, coefficients, systole), rng.choice(list(LEVELS)), protocol, rng
            )[0]
            to_canonical = np.linalg.inv(find_pose(solver, study, study.frames[0], upright=True).affine)
            inputs = features(model.parts, study.frames[0].thinned(CELL_MM).moved(to_canonical))
            inputs = inputs[np.resize(rng.permutation(len(inputs)), _POINTS)]
            rows.append((inputs.astype(np.float16), coefficients.astype(np.float32), systole, to_canonical))
    write_pack(pack, shapes, Studies(*map(np.array, zip(*rows, strict=True))))

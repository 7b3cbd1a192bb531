"""Each frame's contours as point clouds, as acquired and after correction."""

from pathlib import Path

import numpy as np

from heartmesh.core.mesh import Surface
from heartmesh.core.ventricles import Biventricle, frame_folders
from heartmesh.formats.meshes import write_mesh


def write_contours(root: Path, result: Biventricle) -> None:
    for name, before in zip(frame_folders(len(result.frames)), result.study.frames, strict=True):
        (root / name).mkdir(parents=True, exist_ok=True)
        for when, contours in {"before": before, "after": before.moved(result.corrections)}.items():
            cloud = Surface(contours.points, np.arange(len(contours.points))[:, None])
            write_mesh(root / name / f"contours_{when}.vtp", cloud, {"Kind": contours.kinds, "Slice": contours.slices})

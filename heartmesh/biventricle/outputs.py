"""Writing a biventricle result folder."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from heartmesh.biventricle.ball_pivoting import ball_pivoting
from heartmesh.biventricle.model import BiventricleModel
from heartmesh.biventricle.report import write_report
from heartmesh.core.mesh import Surface
from heartmesh.core.threads import together
from heartmesh.core.ventricles import SURFACES, WALL, Biventricle, Frame, frame_folders
from heartmesh.formats.folders import staged
from heartmesh.formats.meshes import write_mesh
from heartmesh.formats.tables import write_csv
from heartmesh.formats.ventricle_state import write_ventricle_state


def write_result(out: Path, result: Biventricle, model: BiventricleModel, *, with_ball_pivoting: bool) -> None:
    def write_frame(folder: Path, frame: Frame, report: dict[str, Any]) -> None:
        _write_frame(folder, frame, model)
        write_csv(folder / "slices.csv", report["slices"])

    with staged(out, result.report) as root:
        folders = [root / name for name in frame_folders(len(result.frames))]
        rows = zip(folders, result.frames, result.report["frames"], strict=True)
        together(
            [partial(write_report, root, result, model.shape.parts), *(partial(write_frame, *row) for row in rows)]
        )
        write_csv(root / "slices.csv", result.report["slices"])
        for folder, frame in zip(folders, result.frames, strict=True) if with_ball_pivoting else ():
            write_mesh(folder / "ball_pivoting.vtp", ball_pivoting(frame))


def _write_frame(folder: Path, frame: Frame, model: BiventricleModel) -> None:
    (folder / "surfaces").mkdir(parents=True)
    for name, regions in {**{f"surfaces/{name}": regions for name, regions in SURFACES.items()}, "wall": WALL}.items():
        used = np.unique(frame.mesh.outward(regions)[1])
        point_data = {"WallThickness": frame.thickness_mm[used], "AHASegment": model.measurer.segments[used]}
        write_mesh(folder / f"{name}.vtp", frame.mesh.surface(regions), point_data)
    cloud = Surface(frame.cloud, np.arange(len(frame.cloud))[:, None])
    write_mesh(folder / "points.vtp", cloud, {"SurfaceClass": frame.cloud_classes})
    write_ventricle_state(folder / "state.safetensors", model.shape.template, frame.mesh)

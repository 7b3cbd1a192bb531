"""Writing a biventricle result folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from heartmesh.biventricle.ball_pivoting import ball_pivoting
from heartmesh.biventricle.model import BiventricleModel
from heartmesh.biventricle.report import write_report
from heartmesh.core.mesh import Surface
from heartmesh.core.ventricles import SURFACES, WALL, Biventricle, Frame, frame_folders
from heartmesh.formats.folders import staged
from heartmesh.formats.meshes import write_mesh
from heartmesh.formats.tables import write_csv
from heartmesh.formats.ventricle_state import write_ventricle_state


def write_result(out: Path, result: Biventricle, model: BiventricleModel, *, with_ball_pivoting: bool) -> None:
    with staged(out, result.report) as root, ThreadPoolExecutor(1) as pool:
        page = pool.submit(write_report, root, result, model.shape.parts)
        for name, frame, report in zip(
            frame_folders(len(result.frames)), result.frames, result.report["frames"], strict=True
        ):
            _write_frame(root / name, frame, model)
            write_csv(root / name / "slices.csv", report["slices"])
            if with_ball_pivoting:
                write_mesh(root / name / "ball_pivoting.vtp", ball_pivoting(frame))
        write_csv(root / "slices.csv", result.report["slices"])
        page.result()


def _write_frame(folder: Path, frame: Frame, model: BiventricleModel) -> None:
    (folder / "surfaces").mkdir(parents=True)
    for name, regions in {**{f"surfaces/{name}": regions for name, regions in SURFACES.items()}, "wall": WALL}.items():
        used = np.unique(frame.mesh.outward(regions)[1])
        point_data = {"WallThickness": frame.thickness_mm[used], "AHASegment": model.measurer.segments[used]}
        write_mesh(folder / f"{name}.vtp", frame.mesh.surface(regions), point_data)
    cloud = Surface(frame.cloud, np.arange(len(frame.cloud))[:, None])
    write_mesh(folder / "points.vtp", cloud, {"SurfaceClass": frame.cloud_classes})
    write_ventricle_state(folder / "state.safetensors", model.shape.template, frame.mesh)

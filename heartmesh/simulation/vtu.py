"""Plain VTK files, in LPS millimetres."""

from pathlib import Path

import numpy as np

from heartmesh.core.mesh import compact
from heartmesh.formats.meshes import FACE_ID, FACE_NAMES, add_names, to_vtk, write_vtk
from heartmesh.geometry.tetrahedra import scaled_jacobians
from heartmesh.simulation.model import Model

UNITS = "millimetres"


def write(folder: Path, model: Model) -> None:
    write_tetrahedra(folder / "mesh.vtu", model)
    boundary = model.solid.boundary
    used, triangles = compact(np.arange(len(boundary.points)), boundary.faces)
    points, face_ids = boundary.points[used].astype(np.float32), {FACE_ID: np.asarray(boundary.face_ids)}
    files = {f"motion/{name}": {"Displacement": moves[used].astype(np.float32)} for name, moves in model.frames.items()}
    files["boundary"] = {}
    for name, columns in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        surface = to_vtk(points, triangles, {"Node": used} | columns, face_ids)
        write_vtk(folder / f"{name}.vtp", add_names(surface, FACE_NAMES, boundary.face_names))


def write_tetrahedra(path: Path, model: Model) -> None:
    solid = model.solid
    on_cells = {"ScaledJacobian": scaled_jacobians(solid.nodes, solid.tetrahedra)} | model.directions
    on_nodes, on_cells = (
        {name: a.astype(np.float32) for name, a in each.items()} for each in (model.coordinates, on_cells)
    )
    grid = to_vtk(solid.nodes.astype(np.float32), solid.tetrahedra, on_nodes, {"Region": solid.regions} | on_cells)
    write_vtk(path, add_names(grid, "RegionNames", model.part.regions))

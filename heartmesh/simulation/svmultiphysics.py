"""The mesh-complete folder of svMultiPhysics, in centimetres. Ids are Int32 and start at 1."""

from pathlib import Path

import numpy as np

from heartmesh.core.mesh import compact
from heartmesh.core.threads import threaded
from heartmesh.formats.meshes import FACE_ID, to_vtk, write_vtk
from heartmesh.formats.numbers import lines, write_text
from heartmesh.simulation.model import Model

UNITS = "centimetres"


def write(folder: Path, model: Model) -> None:
    solid, boundary = model.solid, model.solid.boundary
    nodes, owners = solid.nodes / 10, solid.owners[solid.is_boundary]
    node_ids, element_ids = np.arange(len(nodes)) + 1, np.arange(len(solid.tetrahedra)) + 1
    cells = {"GlobalElementID": element_ids, "ModelRegionID": solid.regions, "DOMAIN_ID": solid.regions}
    volume = to_vtk(nodes, solid.tetrahedra, {"GlobalNodeID": node_ids} | model.coordinates, cells)
    files = {"mesh-complete.mesh.vtu": volume}
    (folder / "mesh-surfaces").mkdir()
    surfaces = {f"mesh-surfaces/{name}": chosen for name, chosen in model.faces.items()}
    for name, chosen in (surfaces | {"mesh-complete.exterior": np.arange(len(owners))}).items():
        ids, triangles = compact(node_ids, boundary.faces[chosen])
        cells = {"GlobalElementID": element_ids[owners[chosen]], FACE_ID: np.asarray(boundary.face_ids)[chosen]}
        files[f"{name}.vtp"] = to_vtk(nodes[ids - 1], triangles, {"GlobalNodeID": ids}, cells)
    for name, vectors in zip(("Long", "Sheet"), model.directions.values(), strict=False):
        files[f"fibers{name}Cells.vtu"] = to_vtk(nodes, solid.tetrahedra, {}, {"FIB_DIR": vectors})
    threaded(lambda name: write_vtk(folder / name, files[name]), files)
    if model.motion is not None:
        # The solver repeats the file's last time as a period, so the first frame comes again at the end.
        motion = np.concatenate([model.motion, model.motion[:1]]).transpose(1, 0, 2) / 10
        times = np.linspace(0, model.beat_s, motion.shape[1])
        for name, chosen in model.faces.items():
            used = np.unique(boundary.faces[chosen])
            rows = lines(np.c_[used + 1, motion[used].reshape(len(used), -1)], "%d" + "\n%.6f %.6f %.6f" * len(times))
            write_text(folder / "motion" / f"{name}.dat", f"3 {len(times)} {len(used)}\n", lines(times, "%.9g"), rows)

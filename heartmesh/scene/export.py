"""The export job on a scene: a result's record in, a solver's folder and the volume mesh out."""

from pathlib import Path
from typing import Any

from vtkmodules.vtkFiltersCore import vtkAssignAttribute

from heartmesh.jobs.export import ExportJob
from heartmesh.scene import record
from heartmesh.scene.nodes import Node, is_a
from heartmesh.scene.outputs import Folder, colour_by, read_mesh
from heartmesh.scene.run import Plan, Planner


def export_planner(result: Node, out: Path | str, solver: str, *, show: bool = False, **options: Any) -> Planner:
    def plan(scratch: Path) -> Plan:
        files, name, preview = record.unpack(result), result.GetName(), scratch / "preview.vtu"
        placed_as = next((node for node in record.outputs_of(result) if is_a(node, "Model")), None)
        return Plan(
            ExportJob(str(scratch / "result"), str(out), solver, preview=str(preview) if show else None, **options),
            lambda: files.extractall(scratch / "result"),
            lambda _: read_mesh(preview) if show else None,
            lambda mesh: mesh and _add_tetrahedra(Folder(f"{name.removesuffix(' record')} export", placed_as), mesh),
        )

    return plan


def _add_tetrahedra(folder: Folder, mesh: Node) -> Node:
    node = folder.add_model("Volume mesh", [mesh], (200, 200, 200))
    display = node.GetDisplayNode()
    colour_by(display, "ScaledJacobian", vtkAssignAttribute.CELL_DATA)
    display.SetEdgeVisibility(True)
    display.SetVisibility2D(True)
    return node

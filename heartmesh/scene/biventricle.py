"""The biventricle job on a scene: a node for each view in, models out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from heartmesh.core.anatomy import LV, MYOCARDIUM, RV
from heartmesh.core.errors import Refusal
from heartmesh.core.ventricles import SURFACE_COLOURS, TITLES, frame_folders
from heartmesh.core.volume import Array
from heartmesh.formats.folders import REPORT
from heartmesh.jobs.biventricle import BiventricleJob
from heartmesh.jobs.common import text_paths
from heartmesh.scene import record
from heartmesh.scene.nodes import RAS_LPS, Node, file_stem, frames_of, is_a
from heartmesh.scene.outputs import Folder, Outputs, read_mesh
from heartmesh.scene.run import Plan, Planner

_STRUCTURES = {"lv_endo": LV, "lv_epi": MYOCARDIUM, "rv_endo": RV, "wall": MYOCARDIUM}
_CLOUDS = {
    "cloud": ("Dense cloud", (200, 200, 200)),
    "contours_before": ("Contours as acquired", (255, 90, 60)),
    "contours_after": ("Contours after correction", (90, 230, 120)),
}
_FILES = {name: f"surfaces/{name}.vtp" for name in TITLES} | {"wall": "wall.vtp", "cloud": "points.vtp"}


@dataclass(frozen=True)
class _Loaded:
    report: dict[str, Any]
    packed: str
    meshes: dict[str, list[Node]]


def biventricle_planner(
    views: Node | Sequence[Node] | Path | str, *, out: Path | str | None = None, **options: Any
) -> Planner:
    """`options` are those of `heartmesh.mesh_biventricle`. The outputs are in world space."""

    def plan(scratch: Path) -> Plan:
        moves: dict[Path, Array] = {}
        if isinstance(views, Path | str):
            files, name, first = [[str(views)]], Path(views).name, None
        else:
            nodes: Sequence[Node] = views if isinstance(views, Sequence) else [views]
            files = [_save_view(node, scratch / str(number), moves) for number, node in enumerate(nodes)]
            name, first = (nodes[0].GetName(), nodes[0]) if nodes else ("", None)
        folder = Path(out or scratch / "result").absolute()
        fields: dict[str, Any] = {
            **options,
            "labels": text_paths(options.get("labels")),
            "contours": str(scratch / "contours"),
        }
        return Plan(
            BiventricleJob(files, str(folder), **fields),
            lambda: _move(moves),
            lambda _: _read(folder, scratch / "contours"),
            lambda loaded: _deliver(Folder(f"{name} ventricles", timed_as=first), loaded),
        )

    return plan


def _save_view(node: Node, folder: Path, moves: dict[Path, Array]) -> list[str]:
    """One file a frame. Those that a parent transform moves are entered in `moves`."""
    frames, placed_as = frames_of(node)
    paths = []
    for number, frame in enumerate(frames):
        if not is_a(frame, "Segmentation", "ScalarVolume"):
            raise Refusal(
                "A view is not a segmentation or a label map.", "Give one for each view, or a sequence of them."
            )
        paths.append(folder / str(number) / f"{file_stem(node)}.nrrd")
        paths[-1].parent.mkdir(parents=True)
        _save_labels(frame, paths[-1])
    if (parent := placed_as and placed_as.GetParentTransformNode()) is not None:
        matrix = vtkMatrix4x4()
        if not parent.IsTransformToWorldLinear() or not parent.GetMatrixTransformToWorld(matrix):
            raise Refusal(f"'{node.GetName()}' is under a transform that bends its slices.", "Use a linear one.")
        moves |= dict.fromkeys(paths, RAS_LPS @ slicer.util.arrayFromVTKMatrix(matrix) @ RAS_LPS)
    return [str(path) for path in paths]


def _save_labels(node: Node, path: Path) -> None:
    is_segmentation = is_a(node, "Segmentation")
    storage = slicer.vtkMRMLSegmentationStorageNode() if is_segmentation else slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(path))
    storage.SetUseCompression(False)
    copy = type(node)()  # writing marks a node as saved, and the user's is not
    copy.CopyContent(node)
    if is_segmentation and not copy.GetSegmentation().GetNumberOfSegments():
        raise Refusal(f"'{node.GetName()}' is empty.", "Segment the ventricles in it first.")
    if not storage.WriteData(copy):
        raise Refusal(f"'{node.GetName()}' holds no label image.", "Give it a binary labelmap representation.")


def _move(moves: dict[Path, Array]) -> None:
    for path, matrix in moves.items():
        from heartmesh.formats.images import move_image

        move_image(path, matrix)


def _read(folder: Path, contours: Path) -> _Loaded:
    report = json.loads((folder / REPORT).read_bytes())
    frames = frame_folders(len(report["frames"]))
    meshes = {name: [read_mesh(folder / frame / path) for frame in frames] for name, path in _FILES.items()}
    for name in ("contours_before", "contours_after"):
        meshes[name] = [read_mesh(contours / frame / f"{name}.vtp") for frame in frames]
    return _Loaded(report, record.pack(folder), meshes)


def _deliver(folder: Folder, loaded: _Loaded) -> Outputs:
    outputs, frames = Outputs(), loaded.report["frames"]
    for name, title in TITLES.items():
        outputs[name] = folder.add_model(title, loaded.meshes[name], SURFACE_COLOURS[name], _STRUCTURES[name])
    outputs["lv_epi"].GetDisplayNode().SetOpacity(0.35)
    outputs["wall"].SetDisplayVisibility(False)  # it would hide the pools
    for name, (title, colour) in _CLOUDS.items():
        node = folder.add_model(title, loaded.meshes[name], colour)
        node.GetDisplayNode().SetPointSize(3)
        node.SetDisplayVisibility(name == "contours_after")
        setattr(outputs, name, node)
    if len(frames) > 1:
        volumes = {name: [frame["volumes_ml"][name] for frame in frames] for name in ("lv_endo", "rv_endo")}
        outputs.chart = folder.add_chart(
            {TITLES[name]: (each, SURFACE_COLOURS[name]) for name, each in volumes.items()}
        )
    return folder.finish(outputs, loaded.report, loaded.packed)

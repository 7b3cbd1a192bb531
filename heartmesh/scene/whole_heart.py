"""The whole-heart job on a scene: a volume, a segmentation or a sequence in, models and a segmentation out."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from vtkmodules.vtkFiltersCore import vtkAssignAttribute

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.ventricles import frame_folders
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.formats.folders import REPORT
from heartmesh.formats.meshes import read_complex
from heartmesh.formats.raw_nrrd import write_raw_nrrd
from heartmesh.geometry.raster import rasterise
from heartmesh.jobs.whole_heart import WholeHeartJob
from heartmesh.scene import record
from heartmesh.scene.nodes import Node, file_stem, frames_of, is_a, roi_box, volume_from_node
from heartmesh.scene.outputs import Folder, Outputs, colour_by, read_mesh
from heartmesh.scene.run import Plan, Planner
from heartmesh.scene.segmentations import Patch, by_structure, fill_segmentation, patch_from_segmentation
from heartmesh.wholeheart.summary import volume_curves

_MODELS = {name: (f"surfaces/{name}.vtp", anatomy.TITLES[value], value) for name, value in anatomy.STRUCTURES.items()}
_MODELS["lv_wall"] = "lv_wall.vtp", "Thick-wall LV", anatomy.MYOCARDIUM


@dataclass(frozen=True)
class _Loaded:
    report: dict[str, Any]
    packed: str
    meshes: dict[str, list[Node]]
    labels: list[Patch]


def whole_heart_planner(node: Node, *, roi: Node = None, out: Path | str | None = None, **options: Any) -> Planner:
    """`options` are those of `heartmesh.mesh_whole_heart`."""

    def plan(scratch: Path) -> Plan:
        frames, placed_as = frames_of(node)
        grids, arrays = zip(*(_voxels(frame, options.get("labels")) for frame in frames), strict=True)
        grid, name = grids[0], node.GetName()
        if not all(map(grid.matches, grids)):
            raise Refusal(
                f"The frames of '{name}' are on different grids.", "Give a sequence of one 3D volume in time."
            )
        box = tuple(slice(0, size) for size in grid.shape) if roi is None else roi_box(roi, grid, placed_as)
        files = [scratch / f"{file_stem(node)}{f' {number}' * (len(frames) > 1)}.nrrd" for number in range(len(frames))]
        folder = Path(out or scratch / "result").absolute()
        labels = options.get("labels") or ("heartmesh" if is_a(frames[0], "Segmentation") else None)
        modality = (options.get("modality") or "").lower() or None
        fields: dict[str, Any] = {**options, "labels": labels, "modality": modality, "frames": [*map(str, files[1:])]}

        def write() -> None:
            for file, array in zip(files, arrays, strict=True):
                write_raw_nrrd(file, Volume(array(), grid.affine).crop(box))

        return Plan(
            WholeHeartJob(str(files[0]), str(folder), **fields),
            write,
            lambda _: _read(folder, grid, len(frames)),
            lambda loaded: _deliver(Folder(f"{name} heart", placed_as, node), loaded, placed_as),
        )

    return plan


def show_confidence(result: Node, is_shown: bool) -> None:
    """Colour a result's models by their confidence, or stop doing so. A user's own colouring stays."""
    for display in (node.GetDisplayNode() for node in record.outputs_of(result) if is_a(node, "Model")):
        if is_shown:
            colour_by(display, "Confidence", vtkAssignAttribute.POINT_DATA)
        elif display.GetActiveScalarName() == "Confidence":
            display.SetScalarVisibility(False)


def _voxels(node: Node, labels: str | None) -> tuple[Grid, Callable[[], Array]]:
    """The function can run in another thread."""
    if is_a(node, "Segmentation"):
        patch = patch_from_segmentation(node, (lambda segment: segment.GetLabelValue()) if labels else by_structure)
        return patch.grid, lambda: patch.whole().array
    volume = volume_from_node(node)
    if is_a(node, "LabelMapVolume") and not labels:
        raise Refusal("The input is a label map.", "Choose its label scheme, such as labels='heartmesh'.")
    return volume.grid, lambda: volume.array


def _read(folder: Path, grid: Grid, count: int) -> _Loaded:
    frames, labels = [folder / name for name in frame_folders(count)], []
    for frame in frames:
        heart = read_complex(frame / "heart.vtp")
        box = grid.box(heart.points, 1)
        labels.append(Patch(rasterise(heart, grid.crop(box), anatomy.STRUCTURES.values()), box, grid))
    meshes = {name: [read_mesh(frame / path) for frame in frames] for name, (path, _, _) in _MODELS.items()}
    return _Loaded(json.loads((folder / REPORT).read_bytes()), record.pack(folder), meshes, labels)


def _deliver(folder: Folder, loaded: _Loaded, source: Node) -> Outputs:
    outputs = Outputs()
    for name, (_, title, structure) in _MODELS.items():
        outputs[name] = folder.add_model(title, loaded.meshes[name], anatomy.COLOURS[structure], structure)
    outputs["lv_wall"].SetDisplayVisibility(False)  # it coincides with the myocardium
    frames = [slicer.vtkMRMLSegmentationNode() for _ in loaded.labels]
    for frame, patch in zip(frames, loaded.labels, strict=True):
        fill_segmentation(frame, patch, {value: value for value in anatomy.STRUCTURES.values()})
    outputs.segmentation = folder.add_frames("Segmentation", "Heart segmentation", frames)
    outputs.segmentation.GetDisplayNode().SetOpacity2DFill(0.15)
    role = outputs.segmentation.GetReferenceImageGeometryReferenceRole()
    if scan := source.GetNodeReference(role) if is_a(source, "Segmentation") else source:
        outputs.segmentation.SetNodeReferenceID(role, scan.GetID())  # Segment Editor then offers it as the source
    if len(frames) > 1:
        outputs.chart = folder.add_chart(volume_curves(loaded.report))
    return folder.finish(outputs, loaded.report, loaded.packed)

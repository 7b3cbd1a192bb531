"""The biventricle job on a scene: a node for each view in, model nodes out."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer

from heartmesh.core.mesh import Surface
from heartmesh.core.progress import Progress, silent
from heartmesh.core.ventricles import SURFACE_COLOURS, TITLES, frame_folders
from heartmesh.formats.folders import REPORT
from heartmesh.formats.meshes import read_surface
from heartmesh.jobs.biventricle import BiventricleJob
from heartmesh.jobs.common import text_paths
from heartmesh.jobs.process import run_in_worker
from heartmesh.scene.nodes import Node, add_model, save_labels, set_surface


def mesh_view_nodes(
    views: Node | Sequence[Node] | Path | str,
    *,
    out: Path | str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Node]:
    """New model nodes by surface name, in world space. `options` are those of `heartmesh.mesh_biventricle`."""
    with TemporaryDirectory(prefix="heartmesh-") as scratch:
        if isinstance(views, Path | str):
            files = [[str(views)]]
        else:
            nodes = views if isinstance(views, Sequence) else [views]
            files = [_save_view(node, Path(scratch, str(number))) for number, node in enumerate(nodes)]
        folder, labels = Path(out or Path(scratch, "result")), text_paths(options.pop("labels", None))
        run_in_worker(BiventricleJob(files, str(folder), labels, **options), progress)
        frames = frame_folders(len(json.loads((folder / REPORT).read_bytes())["frames"]))
        paths = {name: f"{name}.vtp" if name == "wall" else f"surfaces/{name}.vtp" for name in TITLES}
        surfaces = {name: [read_surface(folder / frame / path) for frame in frames] for name, path in paths.items()}
    scene = slicer.mrmlScene
    models = {name: add_model(scene, TITLES[name], each[0], SURFACE_COLOURS[name]) for name, each in surfaces.items()}
    if len(frames) > 1:
        browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", scene.GenerateUniqueName("Biventricle"))
        for name, model in models.items():
            _animate(model, surfaces[name], browser)
    return models


def _save_view(node: Node, folder: Path) -> list[str]:
    frames, placed_as = [node], node
    if node is not None and node.IsA("vtkMRMLSequenceNode"):
        frames = [node.GetNthDataNode(number) for number in range(node.GetNumberOfDataNodes())]
        browsers = slicer.mrmlScene.GetNodesByClass("vtkMRMLSequenceBrowserNode")
        browsers.UnRegister(None)
        placed_as = next(filter(None, (browser.GetProxyNode(node) for browser in browsers)), None)
    paths = []
    for number, frame in enumerate(frames):
        # The file's name is the view's name in the report.
        name = re.sub(r"[^\w -]", "_", (node and node.GetName()) or "view", flags=re.ASCII)[:60]
        paths.append(folder / str(number) / f"{name}.nrrd")
        paths[-1].parent.mkdir(parents=True)
        save_labels(frame, paths[-1], placed_as)
    return [str(path) for path in paths]


def _animate(model: Node, surfaces: list[Surface], browser: Node) -> None:
    sequence = model.GetScene().AddNewNodeByClass("vtkMRMLSequenceNode", f"{model.GetName()} frames")
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for number, surface in enumerate(surfaces):
        frame = slicer.vtkMRMLModelNode()
        set_surface(frame, surface)
        sequence.SetDataNodeAtValue(frame, str(number))
    browser.AddSynchronizedSequenceNodeID(sequence.GetID())
    browser.AddProxyNode(model, sequence, False)

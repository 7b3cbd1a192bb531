"""The whole-heart job on a scene: a volume node in, model nodes out."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.formats.images import write_volume
from heartmesh.formats.meshes import read_surface
from heartmesh.jobs.process import run_in_worker
from heartmesh.jobs.whole_heart import WholeHeartJob
from heartmesh.scene.nodes import Node, add_model, volume_from_node


def mesh_volume_node(
    node: Node, *, out: Path | str | None = None, progress: Progress = silent, **options: Any
) -> dict[str, Node]:
    """New model nodes by surface name. `options` are those of `heartmesh.mesh_whole_heart`."""
    volume = volume_from_node(node)
    if node.IsA("vtkMRMLLabelMapVolumeNode") and not options.get("labels"):
        raise Refusal("The input is a label map.", "Say how it is numbered, such as labels='heartmesh'.")
    with TemporaryDirectory(prefix="heartmesh-") as scratch:
        source, folder = Path(scratch, "volume.mha"), Path(out or Path(scratch, "result"))
        write_volume(source, volume)
        run_in_worker(WholeHeartJob(str(source), str(folder), **options), progress)
        parts = {
            name: (anatomy.TITLES[value], read_surface(folder / "surfaces" / f"{name}.vtp"), anatomy.COLOURS[value])
            for name, value in anatomy.STRUCTURES.items()
        }
        parts["lv_wall"] = "Thick-wall LV", read_surface(folder / "lv_wall.vtp"), anatomy.COLOURS[anatomy.MYOCARDIUM]
    models = {name: add_model(node.GetScene(), *part) for name, part in parts.items()}
    for model in models.values():
        model.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    models["lv_wall"].SetDisplayVisibility(False)  # it coincides with the myocardium
    return models

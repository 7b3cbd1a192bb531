"""Writing a whole-heart result folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from heartmesh.core.heart import WholeHeart
from heartmesh.core.mesh import Complex, Surface
from heartmesh.core.threads import together
from heartmesh.core.ventricles import frame_folders
from heartmesh.core.volume import Volume
from heartmesh.formats.complexes import template_hash
from heartmesh.formats.folders import staged
from heartmesh.formats.images import write_volume
from heartmesh.formats.meshes import write_mesh
from heartmesh.wholeheart.pipeline import Fitted
from heartmesh.wholeheart.report import write_report
from heartmesh.wholeheart.state import State, write_state


def write_result(out: Path, result: WholeHeart, phases: list[Fitted], scan: Volume, *, has_own_template: bool) -> None:
    """`scan` is the first phase's."""
    with staged(out, result.report) as root:
        writes = [partial(write_report, root, result, scan)]
        for name, fitted in zip(frame_folders(len(phases)), phases, strict=True):
            (root / name / "surfaces").mkdir(parents=True)
            own = fitted.template if has_own_template else None
            state = State(template_hash(fitted.template), fitted.deformation, fitted.repairs, own)
            writes += [
                partial(write_volume, root / name / "labels.nii.gz", fitted.result.labels),
                partial(_write_meshes, root / name, fitted.result),
                partial(write_state, root / name / "state.safetensors", state),
            ]
        together(writes)


def _write_meshes(folder: Path, result: WholeHeart) -> None:
    # Cut out like the points, the confidence lands on each part's own vertices.
    cut = replace(result, mesh=result.mesh.moved(result.confidence))
    parts: dict[str, tuple[Surface | Complex, Surface | Complex]]
    parts = {"heart": (result.heart, cut.heart), "lv_wall": (result.lv_wall, cut.lv_wall)}
    parts |= {f"surfaces/{name}": (surface, cut.surfaces[name]) for name, surface in result.surfaces.items()}
    for name, (mesh, confidence) in parts.items():
        write_mesh(folder / f"{name}.vtp", mesh, {"Confidence": confidence.points})

"""Writing a whole-heart result folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heartmesh.core.volume import Volume
from heartmesh.formats.complexes import template_hash
from heartmesh.formats.folders import staged
from heartmesh.formats.images import write_volume
from heartmesh.formats.meshes import write_mesh
from heartmesh.wholeheart.pipeline import Fitted
from heartmesh.wholeheart.report import report_page
from heartmesh.wholeheart.state import State, write_state


def write_result(out: Path, fitted: Fitted, scan: Volume, *, has_own_template: bool = False) -> None:
    result = fitted.result
    with staged(out, result.report) as folder, ThreadPoolExecutor(1) as pool:
        labels_written = pool.submit(write_volume, folder / "labels.nii.gz", result.labels)
        (folder / "surfaces").mkdir()
        write_mesh(folder / "heart.vtp", result.heart)
        write_mesh(folder / "lv_wall.vtp", result.lv_wall)
        for name, surface in result.surfaces.items():
            write_mesh(folder / "surfaces" / f"{name}.vtp", surface)
        own = fitted.template if has_own_template else None
        state = State(template_hash(fitted.template), fitted.deformation, fitted.repairs, own)
        write_state(folder / "state.safetensors", state)
        page = report_page(result, scan, result.report["input"]["name"])
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
        labels_written.result()

"""Prints the figures of docs/simulation.md: `python Testing/benchmarks/export.py DATA RESULTS [PATTERN...]`.

It runs both jobs on every test case into RESULTS, unless they are there already, and exports and judges every part.
A pattern, such as `mr_*`, chooses among the cases.
"""

import json
import sys
import tempfile
import time
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

from heartmesh import Refusal, export_result, mesh_biventricle, mesh_whole_heart
from heartmesh.jobs.export import PARTS

sys.path.append(str(Path(__file__).parents[1]))
from simulation import readers

from support.judges import meshlab_intersections

CASES = (
    ("ct/test/*.gz", mesh_whole_heart),
    ("mr/test/*_image*", mesh_whole_heart),
    ("hearts/test/*.gz", partial(mesh_whole_heart, labels="heartmesh")),
    ("hvsmr/test/*.gz", partial(mesh_whole_heart, labels="hvsmr")),
    ("sliced/*/labels", mesh_biventricle),
    ("cine/*", mesh_biventricle),
    ("acdc/*/*_gt.nii.gz", mesh_biventricle),
)


def results(data, folder, patterns):
    for pattern, job in CASES:
        for path in sorted(data.glob(pattern)):
            name = path.parent.name if path.name == "labels" else path.name.partition(".")[0]
            case = f"{pattern.partition('/')[0]}_{name}"
            if any(fnmatch(case, each) for each in patterns):
                if not (folder / case / "report.json").exists():
                    job(path, folder / case)
                yield from (state.parent for state in sorted((folder / case).rglob("state.safetensors")))


def judged(result, part, out):
    start = time.process_time()
    report = export_result(result, out, solver="vtu", part=part, overwrite=True)
    seconds, mesh = time.process_time() - start, readers.read_vtu(out)
    quality, boundary = (
        readers.vtk_scaled_jacobians(readers.read_vtk(out / "mesh.vtu")),
        np.vstack([*mesh.faces.values()]),
    )
    row = {
        "least": quality.min(),
        "percent_over_0.2": 100 * (quality > 0.2).mean(),
        "volume_percent": abs(readers.volume_error_percent(mesh, result, part)),
        "on_one_face": readers.on_one_face(mesh),
        "badly_covered": not readers.covers_the_boundary_once(mesh),
        "intersecting": len(meshlab_intersections(mesh.nodes, boundary)),
        "cpu_s": seconds,
    }
    if part == "whole-heart":
        return row | {"at_thickness": readers.percent_of_walls_at_thickness(mesh, report["thin_walls"]["thickness_mm"])}
    surface = readers.read_vtk(result / {"lv-wall": "lv_wall.vtp", "biventricle": "wall.vtp"}.get(part, "heart.vtp"))
    away_mm = readers.distances_to(surface, mesh.nodes[np.unique(boundary)])
    row |= {"off_surface_p99_mm": np.quantile(away_mm, 0.99), "off_surface_mm": away_mm.max()}
    if part == "lv-wall":
        wanted = json.loads((result / "report.json").read_text())["thin_walls"]["thickness_mm"]
        row["at_thickness"] = readers.percent_of_tubes_at_thickness(result, wanted)
    return row


if __name__ == "__main__":
    rows, folder = {}, Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        for result in results(Path(sys.argv[1]), folder, sys.argv[3:] or ["*"]):
            for part in PARTS["whole-heart" if (result / "heart.vtp").exists() else "biventricle"]:
                try:
                    row = judged(result, part, Path(scratch))
                except Refusal as refusal:
                    print(result.relative_to(folder), part, "REFUSED", refusal, flush=True)
                else:
                    rows.setdefault(part, []).append(row)
                    print(result.relative_to(folder), part, *(f"{value:.4g}" for value in row.values()), flush=True)
    for part, table in rows.items():
        print(f"\n{part}, {len(table)} meshes: least, median, largest")
        for key in table[0]:
            print(f"  {key:<20}", np.round(np.quantile([float(row[key]) for row in table], [0, 0.5, 1]), 3))

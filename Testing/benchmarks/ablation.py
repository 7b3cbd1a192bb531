"""The paper's ablation at a small budget: `python Testing/benchmarks/ablation.py DATA WORK PACK`.

Each recipe is the shipped one with other phases, and trains from scratch. The shipped locator places all of them.
"""

import runpy
import sys
from pathlib import Path

import numpy as np

from heartmesh.cli import main
from heartmesh.core.heart import lv_wall
from heartmesh.core.resources import WHOLE_HEART_MODEL, WHOLE_HEART_RECIPE
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.wholeheart.drafts import draft_of_scan
from heartmesh.wholeheart.inference import run_networks
from heartmesh.wholeheart.locating import locate
from heartmesh.wholeheart.model import load_model
from heartmesh.wholeheart.scans import working_copy
from heartmesh.wholeheart.scoring import score

STEPS = 600
FLOW = "classes = 1.0, vertices = 25.0"
RECIPES = {
    "LT": (["linear"], "linear_vertices = 25.0"),
    "FL": (["flow"], FLOW),
    "LT-FL": (["linear", "flow"], f"{FLOW}, linear_vertices = 4.0"),
    "LT-FL-V": (["linear", "flow"], f"{FLOW}, linear_vertices = 4.0, volume = 0.02"),
}


def train(name, pack, work):
    parts, losses = RECIPES[name]
    phase = 'name = "mesh"\nshare = 1\nlearning_rate = 2.5e-3\nschedule = "cosine"\n'
    phase += f"trains = {parts}\nlosses = {{ {losses} }}\n"
    (recipe := work / f"{name}.toml").write_text(
        "".join(WHOLE_HEART_RECIPE.read_text().partition("[[phases]]\n")[:2]) + phase
    )
    options = ["--recipe", str(recipe), "--steps", str(STEPS), "--out", str(work / name)]
    assert main(["train", "whole-heart", str(pack), *options]) == 0
    return load_model(work / name / "model.safetensors")


def ablation(data, work, pack):
    scans = runpy.run_path(Path(__file__).with_name("scans.py"))
    template, shipped = scans["TEMPLATE"], load_model(WHOLE_HEART_MODEL)
    models, rows = {name: train(name, pack, work) for name in RECIPES} | {"shipped, --no-refine": shipped}, {}
    for number, (_, labels, tissues) in enumerate(scans["hearts"](data, work)):
        for copy, modality in enumerate(("ct", "mr")):
            scan = working_copy(scans["painted"](tissues, modality, [1, number, copy]))
            sighting = locate(scan, shipped)
            found = {
                name: run_networks(scan, each, template, sighting).deformation(template.points)
                for name, each in models.items()
            }
            found["shipped"] = draft_of_scan(scan, shipped, template, refine=True).points
            border, shipped.border = shipped.border, None
            found["shipped, without its border network"] = draft_of_scan(scan, shipped, template, refine=True).points
            shipped.border = border
            for name, points in found.items():
                wall, scores = lv_wall(template.moved(points)), score(template.moved(points), labels)["whole_heart"]
                crossing = len(intersecting_faces(wall.points, wall.faces))
                rows.setdefault(name, []).append([scores["dice"], scores["assd_mm"], crossing, 100 * (crossing == 0)])
    print("Dice, ASSD (mm), the thick-wall LV's intersecting faces, and the percent of cases with none")
    for name, values in rows.items():
        scans["show"](name, np.mean(values, 0))


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    ablation(*map(Path, sys.argv[1:]))

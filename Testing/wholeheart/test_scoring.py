import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartmesh.cli import main
from heartmesh.core.volume import Grid, Volume
from heartmesh.formats.images import read_volume, write_volume
from heartmesh.geometry.raster import rasterise
from heartmesh.geometry.tubes import tube
from heartmesh.wholeheart.evaluate import intersecting_percent
from heartmesh.wholeheart.scoring import boundary, score
from heartmesh.wholeheart.synthesis import _thick_slices


@pytest.fixture(scope="module")
def truth(template):
    grid = Grid.around(template.points, 1.5, 45)
    return Volume(rasterise(template, grid, range(1, 8)), grid.affine)


def test_a_shift_scores_as_geometry_says(template, truth):
    assert score(template, truth)["lv"] == {"dice": 1, "jaccard": 1, "assd_mm": 0, "hausdorff_mm": 0}
    shifted = score(template.moved(template.points + np.array([3, 0, 0])), truth)
    assert shifted["lv"]["hausdorff_mm"] == pytest.approx(3)
    assert shifted["lv"]["assd_mm"] == pytest.approx(1.5, abs=0.25)  # the mean of |cos| over a sphere is a half
    assert shifted["whole_heart"]["jaccard"] == pytest.approx(
        shifted["whole_heart"]["dice"] / (2 - shifted["whole_heart"]["dice"])
    )


def test_a_vessel_that_goes_on_past_the_cap_costs_nothing(template, truth):
    cap = template.points[template.faces[template.named("aorta_cap")]].mean((0, 1))
    arch = tube(truth.grid, cap + np.array([[0, 0, 0], [0, 30, 25], [30, 70, -70]]), np.full(3, 11))
    scores = score(template, Volume(np.where(arch & (truth.array == 0), 6, truth.array), truth.affine))
    assert scores["aorta"]["dice"] > 0.97


@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 6))
def test_a_box_has_one_boundary_point_a_voxel_face(a, b, c):
    mask = np.pad(np.ones((a, b, c), bool), 1)
    assert len(boundary(mask, Grid(mask.shape, np.eye(4)))) == 2 * (a * b + b * c + a * c)


@given(st.floats(1, 6), st.floats(0, 1))
def test_thick_slices_keep_a_ramp_in_place(thickness, phase):
    ramp = np.arange(40, dtype=np.float32).reshape(1, -1, 1)
    assert _thick_slices(ramp, 1, thickness, phase)[0, 10:30, 0] == pytest.approx(ramp[0, 10:30, 0], abs=0.15)


def test_intersections_are_counted_by_structure(template):
    points, apex = template.points.copy(), np.unique(template.faces[template.named("lv_endocardium")])[:1]
    points[apex] += (points[apex] - template.surface([3]).points.mean(0)) * 2
    shares = intersecting_percent(template.moved(points))
    assert min(shares["lv"], shares["whole_heart"]) > shares["pulmonary_artery"] == 0


def test_evaluate_scores_an_nnunet_folder_and_names_what_it_refused(synthetic, tmp_path, capsys):
    scan = read_volume(synthetic[0])
    labels = rasterise(synthetic[1], scan.grid, (2, 3))
    for name, array in {
        "imagesTr/=a_0000": scan.array,
        "labelsTr/=a": labels,
        "imagesTr/<b>_0000": 0 * labels,
        "labelsTr/<b>": labels,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_volume(tmp_path / f"{name}.mha", Volume(array, scan.affine))
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"left atrium": 2, "left ventricle": 3}}))
    assert main(["evaluate", "whole-heart", str(tmp_path), "--out", str(tmp_path / "scores")]) == 0
    assert "Refused <b>: The image is constant" in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "scores/scores.csv").read_text().splitlines()))
    assert [(row["case"], row["structure"]) for row in rows] == [("'=a", name) for name in ("la", "lv", "whole_heart")]
    assert all(float(row["dice"]) > 0.9 and float(row["intersecting_percent"]) == 0 for row in rows)
    assert "&lt;b&gt; was refused" in (tmp_path / "scores/report.html").read_text()

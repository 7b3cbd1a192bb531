import json

import numpy as np
import pytest
from scipy import ndimage

from heartmesh import Refusal, export_result, mesh_whole_heart
from heartmesh.cli import main
from heartmesh.core.volume import Volume
from heartmesh.formats.images import write_volume
from heartmesh.formats.meshes import read_complex
from heartmesh.geometry.raster import rasterise
from heartmesh.wholeheart.series import _smoother
from heartmesh.wholeheart.state import read_state


def ejection_percent(meshes, value):
    volumes = [mesh.surface([value]).volume_ml for mesh in meshes]
    return 100 * (1 - min(volumes) / max(volumes))


def test_a_4d_file_gives_one_mesh_a_phase_with_the_true_ejection_fractions(beat, template, tmp_path):
    scans, truth = beat
    write_volume(tmp_path / "beat.nii", Volume(np.stack([scan.array for scan in scans]), scans[0].affine))
    out = tmp_path / "out"
    assert main(["whole-heart", str(tmp_path / "beat.nii"), "--out", str(out)]) == 0
    report = json.loads((out / "report.json").read_text())
    assert report["cycle"]["lv"]["ejection_fraction_percent"] == pytest.approx(ejection_percent(truth, 3), abs=3)
    assert report["cycle"]["rv"]["ejection_fraction_percent"] == pytest.approx(ejection_percent(truth, 5), abs=5)
    assert "Over the beat" in (out / "report.html").read_text()
    hearts = [read_complex(out / f"frame_{number:03d}/heart.vtp") for number in range(len(scans))]
    assert all(np.array_equal(heart.faces, hearts[0].faces) for heart in hearts)
    state = read_state(out / "frame_002/state.safetensors")
    carried = template.moved(state.deformation(template.points) + state.repairs).only(range(1, 8))
    assert np.abs(carried.points - hearts[2].points).max() < 1e-3
    assert export_result(out, tmp_path / "solver", solver="vtu")["frames"] == len(scans)


def test_an_rv_without_contrast_gets_no_ejection_fraction(beat, tmp_path, capsys):
    scans, truth = beat
    for number in (0, 2):
        array, labels = scans[number].array.copy(), rasterise(truth[number], scans[0].grid, range(1, 8))
        right = ndimage.binary_dilation(np.isin(labels, (4, 5, 7))) & ~np.isin(labels, (2, 3, 6))
        array[right] = np.random.default_rng(0).normal(np.median(array[labels == 1]), 20, right.sum())
        write_volume(tmp_path / f"{number}.mha", Volume(array, scans[0].affine))
    assert main(["whole-heart", "--frames", *map(str, sorted(tmp_path.iterdir())), "--out", f"{tmp_path}/out"]) == 0
    cycle = json.loads((tmp_path / "out/report.json").read_text())["cycle"]
    assert set(cycle["rv"].values()) == {None}
    assert cycle["lv"]["ejection_fraction_percent"] == pytest.approx(ejection_percent(truth[:3:2], 3), abs=3)
    assert "RV ejection fraction not measurable" in capsys.readouterr().out


def test_label_maps_as_one_file_a_phase(beat, tmp_path):
    scans, truth = beat
    for number in (0, 2):
        labels = rasterise(truth[number], scans[0].grid, range(1, 8))
        write_volume(tmp_path / f"{number}.mha", Volume(labels, scans[0].affine))
    result = mesh_whole_heart(frames=sorted(tmp_path.iterdir()), labels="heartmesh")
    assert ejection_percent([each.mesh for each in result.frames], 3) == pytest.approx(
        ejection_percent(truth[:3:2], 3), abs=2
    )


def test_phases_that_are_no_series_are_refused(beat, tmp_path):
    scan = beat[0][0]
    write_volume(tmp_path / "0.mha", scan)
    write_volume(tmp_path / "1.mha", Volume(scan.array[1:], scan.affine))
    for options, cause in (
        ({"frames": sorted(tmp_path.iterdir()), "refine": False}, "different grids"),
        ({"frames": [tmp_path / "0.mha"] * 65}, "over the limit of 64"),
        ({}, "no input"),
    ):
        with pytest.raises(Refusal, match=cause):
            mesh_whole_heart(out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("count", [5, 10, 20, 40])
def test_smoothing_keeps_a_beat_and_damps_jitter(count):
    beat = np.sin(np.pi * (np.arange(count) / count) ** 0.75) ** 2
    assert np.ptp(_smoother(count, 6) @ beat) == pytest.approx(np.ptp(beat), abs=0.02)
    assert np.abs(_smoother(count, 3) @ (-1.0) ** np.arange(count))[2:-2].max() < (0.5 if count > 5 else 1)

import numpy as np
import pytest

from heartmesh.biventricle.measurements import Measurer
from heartmesh.biventricle.parts import Parts
from heartmesh.core.mesh import Complex
from heartmesh.geometry.closest import distances
from support.shapes import sphere


@pytest.fixture(scope="module")
def shell():
    """An LV that is a spherical shell of radii 30 and 40 mm, open at the top, with a lens for an RV."""
    points, faces = sphere(4000)
    x, y, z = points[faces].mean(1).T
    lens = 1 + 0.4 * np.clip(points[:, 0] - 0.6, 0, 1)[:, None]
    free = faces[x > 0.6]
    patches = {
        "lv_endocardium": (faces[z <= 0.95, ::-1], (1, 3)),
        "mitral_valve": (faces[z > 0.95], (3, 0)),
        "aortic_valve": (faces[:1], (9, 9)),
        "lv_epicardium": (faces[x <= 0.6] + 4000, (1, 0)),
        "rv_septum": (free + 4000, (1, 5)),
        "rv_free_wall": (free + 8000, (5, 8)),
        "rv_epicardium": (free + 12000, (8, 0)),
        "pulmonary_valve": (faces[y.argmin()][None] + 8000, (9, 9)),
        "tricuspid_valve": (faces[y.argmax()][None] + 8000, (9, 9)),
    }
    counts = [len(each) for each, _ in patches.values()]
    mesh = Complex(
        np.vstack([30 * points, 40 * points, 40 * lens * points, 40 * lens * points + [4, 0, 0]]),
        np.vstack([each for each, _ in patches.values()]),
        np.repeat([sides for _, sides in patches.values()], counts, axis=0),
        np.repeat(range(len(patches)), counts),
        dict(enumerate(patches)),
    )
    parts = Parts(mesh)
    parts.epicardium = faces + 4000
    return parts


def test_volume_mass_and_thickness_of_a_spherical_shell(shell):
    measurer = Measurer(shell)
    frame = measurer.frame(shell.mean, measurer.thickness_mm(shell.mean))
    assert frame["volumes_ml"]["lv_endo"] == pytest.approx(4 / 3 * np.pi * 27, rel=0.005)
    assert frame["lv_mass_g"] == pytest.approx(1.05 * 4 / 3 * np.pi * (64 - 27), rel=0.005)
    assert frame["aha_thickness_mm"] == pytest.approx([10] * 17, abs=0.05)


@pytest.mark.parametrize(
    ("direction", "segments"),
    [((1, 0, 0), {2, 3, 8, 9, 14}), ((0, -1, 0), {1, 7, 13}), ((0, 1, 0), {4, 10, 15}), ((0, 0, -1), {17})],
)
def test_a_thick_patch_shows_in_its_own_segments(shell, direction, segments):
    points, measurer = shell.mean.copy(), Measurer(shell)
    points[4000:8000] += 3 * np.array(direction)
    thickness = np.array(measurer.frame(points, measurer.thickness_mm(points))["aha_thickness_mm"])
    assert set(np.argsort(-thickness)[: len(segments)] + 1) == segments


def test_strain_and_ejection_fraction_of_known_contractions(shell):
    measurer = Measurer(shell)
    assert measurer.strains_percent(0.8 * shell.mean + 5, shell.mean) == pytest.approx(
        {"longitudinal": -20, "circumferential": -20}
    )
    narrow, short = (measurer.strains_percent(shell.mean * scale, shell.mean) for scale in ([0.7, 0.7, 1], [1, 1, 0.7]))
    assert (narrow["circumferential"], short["circumferential"]) == pytest.approx((-30, 0), abs=0.1)
    assert -30 < short["longitudinal"] < -10
    meshes = [scale * shell.mean for scale in (0.9, 1, 0.8)]
    cycle = measurer.cycle(meshes, [measurer.frame(each, measurer.thickness_mm(each)) for each in meshes])
    assert (cycle["ed_frame"], cycle["es_frame"]) == (1, 2)
    assert cycle["lv"]["ejection_fraction_percent"] == pytest.approx(48.8, abs=0.05)
    assert cycle["lv"]["stroke_volume_ml"] == pytest.approx(0.488 * 113.1, rel=0.01)


def test_in_the_mean_heart_anterior_segments_face_the_front_and_septal_ones_the_right(ventricles):
    centre = [ventricles.shape.parts.mean[ventricles.measurer.segments == number].mean(0) for number in range(1, 18)]
    assert centre[6][2] > centre[9][2] + 20  # the anterior wall lies above the inferior
    assert centre[8][0] < centre[11][0] - 20


@pytest.mark.parametrize("thickness_mm", [2, 5])
def test_the_rv_wall_takes_a_stated_or_a_traced_thickness(ventricles, thickness_mm):
    parts = ventricles.shape.parts
    free = parts.fade(("rv_epicardium",), 12) == 1
    stated = ventricles.rv_wall.laid(parts.mean, np.zeros((0, 3)), thickness_mm)
    traced = ventricles.rv_wall.laid(parts.mean, stated[free][::5], 3.0)
    for points in (stated, traced):
        found = distances(points, parts.faces("rv_free_wall"), points[free])
        assert np.quantile(np.abs(found - thickness_mm), 0.9) < 0.1 * thickness_mm

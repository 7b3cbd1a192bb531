"""The shipped model and default settings on held-out real data."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.core import anatomy
from heartmesh.formats.images import read_volume
from heartmesh.formats.labels import read_labels
from heartmesh.geometry.raster import dice
from heartmesh.geometry.surfaces import centroid
from support import copies
from support.data import DATA, needs_data
from support.judges import assert_sound

pytestmark = needs_data
CT, MR = DATA / "ct/test/lidc_0001.nii.gz", DATA / "mr/test/la_011_image.nii.gz"


@pytest.mark.parametrize(("refine", "mean", "least"), [(True, 0.90, 0.86), (False, 0.84, 0.80)])
def test_left_atria_of_mr_scans(tmp_path, refine, mean, least):
    scores = []
    for image in sorted((DATA / "mr/test").glob("*_image.nii.gz")):
        result = mesh_whole_heart(image, tmp_path / image.name, refine=refine)
        truth = read_volume(image.with_name(image.name.replace("image", "label"))).array
        scores.append(dice(result.labels.array == anatomy.LA, truth == 1))
        assert_sound(tmp_path / image.name)
    assert np.mean(scores) >= mean
    assert min(scores) >= least


@pytest.mark.parametrize("name", ["test/lidc_0001", "train/lidc_0003", "train/lidc_0006"])
def test_every_probe_of_a_contrast_ct_lies_in_its_structure(tmp_path, name):
    labels = mesh_whole_heart(DATA / f"ct/{name}.nii.gz", tmp_path).labels
    for structure, point in json.loads((DATA / "ct/probes.json").read_text())[name.partition("/")[2]].items():
        assert (
            labels.array[tuple(np.rint(labels.grid.index(np.array(point))).astype(int))]
            == anatomy.STRUCTURES[structure]
        )
    assert_sound(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "scheme", "least"),
    [
        ("hearts/test/*.gz", "heartmesh", 0.97),
        ("hvsmr/test/*.gz", "hvsmr", 0.92),
        ("torso/*.gz", "totalsegmentator", 0.96),
    ],
)
def test_label_maps(tmp_path, pattern, scheme, least):
    scores = []
    for file in sorted(DATA.glob(pattern)):
        ours, truth = (
            mesh_whole_heart(file, tmp_path / file.name, labels=scheme).labels.array,
            read_labels(file, scheme).array,
        )
        scores += [dice(ours == value, truth == value) for value in range(1, 6) if (truth == value).any()]
        assert_sound(tmp_path / file.name)
    assert np.mean(scores) >= least


@pytest.mark.parametrize("scan", [CT, MR], ids=["ct", "mr"])
def test_the_way_a_scan_is_stored_does_not_matter(tmp_path, scan):
    original = mesh_whole_heart(scan)
    for copy in (copies.flipped, copies.permuted, copies.oblique, copies.turned):
        sitk.WriteImage(copy(sitk.ReadImage(scan)), tmp_path / "copy.mha")
        result = mesh_whole_heart(tmp_path / "copy.mha")
        points = result.mesh.points @ (copies.TURN if copy is copies.turned else np.eye(3))
        assert np.linalg.norm(points - original.mesh.points, axis=1).mean() < 0.5, copy.__name__
        voxels = result.labels.grid.points()[result.labels.array == anatomy.LV]
        assert voxels.mean(0, float) == pytest.approx(
            centroid(result.surfaces["lv"].points, result.surfaces["lv"].faces), abs=0.2
        )


@pytest.mark.parametrize(
    ("name", "scheme", "cause"),
    [
        ("hvsmr/out_of_scope/pat4_label", "hvsmr", "inverted ventricles"),
        ("hvsmr/out_of_scope/pat9_label", "hvsmr", "dextrocardia"),
        ("hvsmr/out_of_scope/pat58_label", "hvsmr", "single ventricle"),
        ("hvsmr/out_of_scope/pat58_image", None, "four"),
        ("hvsmr/test/pat8_label", "heartmesh", "label scheme"),
        ("ct/train/lidc_0002", None, "no contrast"),
    ],
)
def test_what_cannot_be_meshed_is_refused(name, scheme, cause):
    with pytest.raises(Refusal, match=cause):
        mesh_whole_heart(DATA / f"{name}.nii.gz", labels=scheme)


@pytest.mark.parametrize("part", [np.s_[:, :, :28], np.s_[:, :, -30:], np.s_[:70]], ids=["abdomen", "neck", "lung"])
def test_a_real_scan_without_the_heart_is_refused(tmp_path, part):
    sitk.WriteImage(sitk.ReadImage(CT)[part], tmp_path / "part.mha")
    with pytest.raises(Refusal, match="No heart"):
        mesh_whole_heart(tmp_path / "part.mha")


def test_a_heart_that_is_mostly_outside_the_scan_is_refused(tmp_path):
    sitk.WriteImage(sitk.ReadImage(CT)[:, :, :58], tmp_path / "part.mha")
    with pytest.raises(Refusal, match=r"outside the scan|misses it|No heart"):
        mesh_whole_heart(tmp_path / "part.mha")


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("scan", [CT, MR], ids=["ct", "mr"])
def test_a_mirrored_scan_is_refused(tmp_path, scan, axis):
    sitk.WriteImage(copies.mirrored(sitk.ReadImage(scan), axis), tmp_path / "mirrored.mha")
    with pytest.raises(Refusal, match="heart is mirrored"):
        mesh_whole_heart(tmp_path / "mirrored.mha")

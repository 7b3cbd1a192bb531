import json

import pytest

from heartmesh import Refusal
from heartmesh.core.anatomy import structure_named
from heartmesh.formats.datasets import list_cases, with_schemes
from heartmesh.formats.labels import scheme_table


def cases(root, *files, labels=None):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    if labels is not None:
        (root / "dataset.json").write_text(json.dumps({"labels": labels}))
    return with_schemes(list_cases(root, labelled=False), None)


def test_mmwhs_folders_need_no_scheme(tmp_path):
    names = [f"{m}_train/{m}_train_1001_{role}.nii.gz" for m in ("ct", "mr") for role in ("image", "label")]
    found = cases(tmp_path, *names, "ct_test/ct_test_2001_image.nii.gz")
    assert [(e.image, e.labels, e.scheme) for e in found] == [
        (tmp_path / image, tmp_path / label, "mmwhs") for image, label in (names[:2], names[2:])
    ]


def test_totalsegmentator_cases_are_folders_with_masks(tmp_path):
    (entry,) = cases(tmp_path, "s0001/ct.nii.gz", "s0001/segmentations/aorta.nii.gz", "meta.csv")
    assert (entry.name, entry.image.name, entry.labels.name) == ("s0001", "ct.nii.gz", "segmentations")


@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("case_0003_0000", {"background": 0, "left atrium": 1, "LV": "4", "liver": 2, "all": [1, 4]}),
        ("case_0003", {"0": "background", "1": "Left_Atrium", "4": "left ventricle"}),
    ],
)
def test_nnunet_takes_its_scheme_from_dataset_json(tmp_path, image, labels):
    (entry,) = cases(
        tmp_path, f"imagesTr/{image}.nii.gz", "imagesTr/._x.nii.gz", "labelsTr/case_0003.nii.gz", labels=labels
    )
    assert (entry.image.name, scheme_table(entry.scheme)) == (f"{image}.nii.gz", {1: 2, 4: 3})


@pytest.mark.parametrize(
    ("files", "labels", "cause"),
    [
        (["imagesTr/a_0000.nii", "imagesTr/a_0001.nii"], {"lv": 1}, "both the image"),
        (["labelsTr/a.nii"], {"class_1": 1}, "--labels"),
        (["labelsTr/a.nii"], [1], "no table"),
        (["a_image.nii", "a_label.nii"], None, "--labels"),
    ],
)
def test_an_ambiguous_layout_is_refused(tmp_path, files, labels, cause):
    with pytest.raises(Refusal, match=cause):
        cases(tmp_path, *files, labels=labels)


def test_names_that_only_resemble_a_structure_match_none():
    assert {structure_named(name) for name in ("heart", "", "RV wall", "left atrial appendage", "pulmonary vein")} == {
        None
    }

"""What `speed.py` times: each feature on small and large inputs, which are made here from the real data."""

import shutil
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

import heartmesh
from heartmesh.cli import main
from heartmesh.formats.images import read_volume
from support.dicom import write_slices


@dataclass(frozen=True)
class Feature:
    """`command` is the words after `heartmesh`, less `--out`. Other interfaces read their arguments from it."""

    name: str
    command: str
    interfaces: str = "command python slicer"
    options: dict = field(default_factory=dict)

    def words(self, data, work):
        """`DATA/` is the real data, and `WORK/` an input that is made when it is first needed."""
        return [
            str(data / word[5:] if word[:5] == "DATA/" else made(word[5:], data, work) if word[:5] == "WORK/" else word)
            for word in self.command.split()
        ] + [str(word) for name, value in self.options.items() for word in (f"--{name.replace('_', '-')}", value)]


FILES_ONLY = "command python"
FEATURES = [
    Feature("--help", "--help", "command"),
    Feature("MR scan", "whole-heart DATA/mr/test/la_004_image.nii.gz"),
    Feature("CT 512x512x300", "whole-heart WORK/ct-300.nii.gz", "command python slicer linflonet"),
    Feature("CT 512x512x1500", "whole-heart WORK/ct-1500.nii.gz", "command python slicer linflonet"),
    Feature("DICOM 512x512x300", "whole-heart WORK/dicom-300", FILES_ONLY),
    Feature("DICOM 512x512x1500", "whole-heart WORK/dicom-1500", FILES_ONLY),
    Feature("10 CT phases", "whole-heart WORK/gated.nii", FILES_ONLY),
    Feature("Label map, 0.6 mm", "whole-heart DATA/hearts/test/heart_01.nii.gz", options={"labels": "heartmesh"}),
    Feature("Label map 512x512x1500", "whole-heart WORK/labels-1500.nii.gz", options={"labels": "heartmesh"}),
    Feature("1 frame of guide points", "biventricle DATA/sliced/heart_01_strong/points"),
    Feature("1 frame of label images", "biventricle DATA/sliced/heart_01_strong/labels"),
    Feature("25 frames", "biventricle DATA/cine/cycle"),
    Feature("250 frames", "biventricle WORK/cine-250"),
    Feature("Export lv-wall", "export WORK/heart", options={"solver": "svmultiphysics"}),
    Feature("Export whole-heart", "export WORK/heart", options={"solver": "opencarp", "part": "whole-heart"}),
    Feature("Export biventricle", "export WORK/ventricles", options={"solver": "fenicsx"}),
    Feature("Batch of 4 MR scans", "batch whole-heart DATA/mr/test", FILES_ONLY),
    Feature("Batch of 50 ACDC stacks", "batch biventricle DATA/acdc", FILES_ONLY, {"cases": "*/*_gt.nii.gz"}),
    Feature("Prepare 4 MR scans", "prepare whole-heart DATA/mr/test", "command", {"labels": "la=1"}),
    Feature("Prepare 200 cine studies", "prepare biventricle", "command", {"count": 200}),
    Feature("Train whole heart, 20 steps", "train whole-heart WORK/scans", "command slicer", {"steps": 20}),
    Feature("Train biventricle, 20 steps", "train biventricle WORK/studies", "command slicer", {"steps": 20}),
    Feature("Evaluate 4 MR scans", "evaluate whole-heart DATA/mr/test", "command", {"labels": "la=1"}),
    Feature("Demo", "demo", "command"),
]


def made(name, data, work):
    if not (path := work / name).exists():
        kind, _, size = name.partition(".")[0].partition("-")
        shutil.rmtree(scratch := work / "making", ignore_errors=True)
        scratch.mkdir(parents=True)
        MAKERS[kind](scratch / name, data, int(size) if size.isdigit() else 0)
        (scratch / name).rename(path)
    return path


def enlarged(source, slices, method=sitk.sitkLinear, margin_mm=0):
    image, size = sitk.ReadImage(source), (512, 512, slices)
    spacing = (np.multiply(image.GetSpacing(), image.GetSize()) + 2 * margin_mm) / size
    origin = image.TransformContinuousIndexToPhysicalPoint((-margin_mm / np.array(image.GetSpacing())).tolist())
    grid = (origin, spacing.tolist(), image.GetDirection())
    if method != sitk.sitkLinear:
        return sitk.Resample(image, size, sitk.Transform(), method, *grid)
    return sitk.Resample(image, size, sitk.Transform(), method, *grid, -1000, sitk.sitkInt16)


def _ct(path, data, slices):
    sitk.WriteImage(enlarged(data / "ct/test/lidc_0001.nii.gz", slices), path)


def _dicom(path, data, slices):
    write_slices(read_volume(made(f"ct-{slices}.nii.gz", data, path.parents[1])), path)


def _labels(path, data, slices):
    sitk.WriteImage(enlarged(data / "hearts/test/heart_01.nii.gz", slices, sitk.sitkNearestNeighbor, 80), path)


def _gated(path, data, _):
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage(data / "ct/test/lidc_0001.nii.gz")] * 10), path)


def _cine(path, data, count):
    """The real cycle, with each frame held for several."""
    path.mkdir()
    shutil.copy(data / "cine/cycle/SliceInfoFile.txt", path)
    for number in range(count):
        shutil.copy(data / f"cine/cycle/GPFile_{25 * number // count:03d}.txt", path / f"GPFile_{number:03d}.txt")


MAKERS = {
    "ct": _ct,
    "dicom": _dicom,
    "labels": _labels,
    "gated": _gated,
    "cine": _cine,
    "heart": lambda path, data, _: heartmesh.mesh_whole_heart(data / "ct/test/lidc_0001.nii.gz", path),
    "ventricles": lambda path, data, _: heartmesh.mesh_biventricle(data / "sliced/heart_01_strong/points", path),
    "studies": lambda path, data, _: main(["prepare", "biventricle", "--count", "200", "--out", str(path)]),
    "scans": lambda path, data, _: main(
        ["prepare", "whole-heart", str(data / "mr/train/la_003_image.nii.gz"), "--out", str(path)]
    ),
}

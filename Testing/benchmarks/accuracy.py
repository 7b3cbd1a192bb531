"""Prints the figures of docs/results.md: `python Testing/benchmarks/accuracy.py DATA SCORER [PART...]`.

SCORER is the independent scoring script that comes with the data. It uses none of heartmesh's code.
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from heartmesh import mesh_biventricle, mesh_whole_heart
from heartmesh.biventricle.model import kept_model
from heartmesh.biventricle.network import class_surfaces
from heartmesh.core.resources import BIVENTRICLE_MODEL
from heartmesh.core.volume import affine_matrix, transform
from heartmesh.formats.images import read_volume
from heartmesh.geometry.surfaces import similarity

sys.path.append(str(Path(__file__).parents[1]))
from support import copies


def show(title, *values):
    print(f"{title:<34}", *(np.round(value, 3).tolist() for value in values), flush=True)


def whole_heart(data, scorer, out):
    for pattern, truth, options in (
        ("mr/test/*_image*", "la", {}),
        ("mr/test/*_image*", "la", {"refine": False}),
        ("hearts/test/*.gz", "hearts", {"labels": "heartmesh"}),
        ("hvsmr/test/*.gz", "hvsmr", {"labels": "hvsmr"}),
        ("torso/*.gz", None, {"labels": "totalsegmentator"}),
        ("ct/*/lidc_000[136]*", None, {}),
    ):
        scores, quality = [], []
        for file in sorted(data.glob(pattern)):
            mesh_whole_heart(file, out, overwrite=True, **options)
            checks = [scorer["soundness"](f"{out}/{name}.vtp") for name in ("heart", "lv_wall")]
            quality.append([sum(c["intersecting"] + c["open_edges"] for c in checks), checks[0]["smallest_angle"]])
            scores += [scorer["overlap"](out, str(file).replace("image", "label"), truth)["mean"]] if truth else []
        show(f"{pattern} {options.get('refine', '')}", scores, np.mean(scores or 0), *np.transpose(quality))


def storage(data, scorer, out):
    for scan in (data / "ct/test/lidc_0001.nii.gz", *sorted(data.glob("mr/test/*_image*"))):
        original, distances = mesh_whole_heart(scan).mesh.points, []
        for copy in (copies.flipped, copies.permuted, copies.oblique, copies.turned):
            sitk.WriteImage(copy(sitk.ReadImage(scan)), out / "copy.mha")
            points = mesh_whole_heart(out / "copy.mha").mesh.points @ (
                copies.TURN if copy is copies.turned else np.eye(3)
            )
            distances.append(np.linalg.norm(points - original, axis=1).mean())
        show(scan.name, distances)


def motion_errors(result, folder):
    """How far contour points are from where they truly belong, before and after correction, less a common offset."""
    true = []
    for each in json.loads((folder / "motion.json").read_text()):
        turn, centre = Rotation.from_rotvec(each["rotation_vector"]).as_matrix(), np.array(each["centre"])
        true.append(affine_matrix(turn, centre + each["shift"] - turn @ centre))
    contours = result.study.frames[0]
    goal, both = contours.moved(np.array(true)).points, (contours.points, contours.moved(result.corrections).points)
    return [np.linalg.norm(transform(similarity(each, goal), each) - goal, axis=1).mean() for each in both]


def distance_to_truth(clouds, truth, free):
    """The clouds' mean distance from the true surfaces, after the best motion that is `free`: none, rigid or affine."""
    for _ in range(25 if free else 0):
        feet, normals = map(
            np.vstack, zip(*(truth[name][0].nearest(each) for name, each in clouds.items()), strict=True)
        )
        points = np.vstack(list(clouds.values()))
        gaps, basis = ((feet - points) * normals).sum(1), np.c_[points, np.ones(len(points))]
        rows = (
            np.c_[np.cross(points, normals), normals]
            if free == "rigid"
            else (normals[..., None] * basis[:, None]).reshape(-1, 12)
        )
        weights = np.maximum(np.abs(gaps), 0.3) ** -0.5
        step = np.linalg.lstsq(rows * weights[:, None], gaps * weights, rcond=None)[0]
        if free == "rigid":
            matrix = affine_matrix(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:])
        else:
            matrix = np.eye(4) + np.vstack([step.reshape(3, 4), np.zeros(4)])
        clouds = {name: transform(matrix, each) for name, each in clouds.items()}
    return np.mean([truth[name][0].distance(each).mean() for name, each in clouds.items()])


def sliced(data, scorer, out):
    parts = kept_model(BIVENTRICLE_MODEL).shape.parts
    for level in ("mild", "medium", "strong"):
        rows = []
        for folder in sorted(data.glob(f"sliced/*_{level}")):
            file, row = str(data / f"hearts/test/{folder.name.removesuffix(f'_{level}')}.nii.gz"), []
            for form in ("labels", "points"):
                result = mesh_biventricle(folder / form, out, overwrite=True)
                row += [each["mean"] for each in scorer["biventricle"](out, file).values()]
            truth, frame = scorer["true_surfaces"](file), result.frames[0]
            cloud = {name: frame.cloud[frame.cloud_classes == value][::5] for value, name in enumerate(truth, 1)}
            mean = transform(similarity(parts.mean, frame.mesh.points), parts.mean)
            mean = {name: mean[np.unique(faces)][::2] for name, faces in zip(truth, class_surfaces(parts), strict=True)}
            clouds = [
                distance_to_truth(*each)
                for each in ((cloud, truth, None), (cloud, truth, "rigid"), (mean, truth, "affine"))
            ]
            rows.append([*row, *motion_errors(result, folder), *clouds])
        titles = (
            "labels: placed, aligned",
            "points: placed, aligned",
            "motion: before, after",
            "cloud: placed, aligned, affine",
        )
        for title, values in zip(titles, np.split(np.mean(rows, 0), [2, 4, 6]), strict=True):
            show(f"{level} {title}", values)


def cine(data, scorer, out):
    for name in ("cycle", "misaligned"):
        report = mesh_biventricle(data / "cine" / name).report
        print(name, report["cycle"], report["set_aside"])
        for frame in report["frames"][:10:9]:
            print(frame["volumes_ml"], frame["lv_mass_g"], frame["contour_distance_mm"])
        for key in (
            "shift_mm",
            "rotation_degrees",
            "residual_before_mm",
            "residual_mm",
            "left_out_mm",
            "left_out_aligned_mm",
        ):
            values = [row[key] for row in report["slices"] if row[key] is not None]
            show(f"  {key}: mean, largest", np.mean(values), max(values))


def acdc(data, scorer, out):
    groups, cases, mirrored = {}, [], 0
    for folder in sorted((data / "acdc").iterdir()):
        ours, summed = [], []
        for file in sorted(folder.glob("*_gt.nii.gz")):
            result, labels = mesh_biventricle(file), read_volume(file)
            ours.append([result.volumes_ml["lv_endo"], result.volumes_ml["rv_endo"]])
            summed.append([(labels.array == value).sum() * labels.grid.voxel_ml for value in (3, 1)])
            cases.append((np.abs(np.divide(ours[-1], summed[-1]) - 1).max(), file.name, ours[-1], summed[-1]))
            mirrored += result.report["handedness"] == "left"
        row = (
            100
            * np.r_[
                np.abs(np.divide(ours, summed) - 1).ravel(), abs(ours[1][0] / ours[0][0] - summed[1][0] / summed[0][0])
            ]
        )
        for group in ("all", (folder / "Info.cfg").read_text().partition("Group:")[2].split()[0]):
            groups.setdefault(group, []).append(row)
    for group, rows in groups.items():
        rows = np.array(rows)
        show(
            f"{group}: LV %, RV %, EF points", np.median(rows[:, [0, 2]]), np.median(rows[:, [1, 3]]), rows[:, 4].mean()
        )
    show("mirrored", mirrored)
    for _, name, *volumes in sorted(cases)[-5:]:
        show(name, *volumes)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (whole_heart, storage, sliced, cine, acdc)}
    for chosen in sys.argv[3:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[chosen](Path(sys.argv[1]), runpy.run_path(sys.argv[2]), Path(scratch))

"""The whole heart on painted and altered scans: `python Testing/benchmarks/scans.py DATA WORK [PART...]`.

WORK is a folder that keeps the painted hearts between parts.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from scipy.stats import rankdata

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.cli import main
from heartmesh.core import anatomy
from heartmesh.core.volume import Volume, affine_matrix
from heartmesh.formats.images import read_volume, write_volume
from heartmesh.formats.labels import read_labels
from heartmesh.geometry.resampling import resample
from heartmesh.wholeheart import tissues as t
from heartmesh.wholeheart.borders import Borders
from heartmesh.wholeheart.fit import fit_labels
from heartmesh.wholeheart.scoring import boundary, score
from heartmesh.wholeheart.synthesis import field_of_view
from heartmesh.wholeheart.template import load_template

sys.path.append(str(Path(__file__).parents[1]))
from support.judges import meshlab_intersections
from support.painting import beating, painted, tissues_around

TEMPLATE = load_template()
CHILD = np.diag([0.6, 0.6, 0.6, 1])


def show(title, *values):
    print(f"{title:<44}", *(np.round(value, 3).tolist() for value in values), flush=True)


def hearts(data, work, patterns=("hearts/test/*.gz", "hvsmr/test/*.gz")):
    """Each heart's set, its label map, and the tissues around it."""
    chests = sorted(data.glob("thorax/*.gz"))
    for number, file in enumerate(file for pattern in patterns for file in sorted(data.glob(pattern))):
        name = file.parts[-3]
        labels, kept = read_labels(file, {"hearts": "heartmesh"}.get(name, name)), work / f"{file.name}.mha"
        if not kept.exists():
            write_volume(kept, tissues_around(TEMPLATE, labels, read_volume(chests[7 * number % len(chests)]), number))
        yield name, labels, read_volume(kept)


def meshed(scan, work, **options):
    write_volume(work / "scan.mha", scan)
    return mesh_whole_heart(work / "scan.mha", **options)


def errors_and_confidence(result, truth):
    """For the wall vertices of the labelled chambers and muscle."""
    borders = Borders.of(TEMPLATE)
    for value in set(np.unique(truth.array[::2, ::2, ::2])) & {1, 2, 3, 4, 5}:
        vertices = borders.vertices[borders.sides[:, 0] == value]
        errors = cKDTree(boundary(truth.array == value, truth.grid)).query(result.mesh.points[vertices])[0]
        yield np.c_[errors, result.confidence[vertices]]


def show_confidence(title, rows):
    errors, confidence = np.vstack(rows).T
    is_near, bins = errors < 2, np.digitize(confidence, [0.7, 0.9])
    area = (rankdata(confidence)[is_near].mean() - (is_near.sum() + 1) / 2) / (~is_near).sum()
    shares, means = np.bincount(bins) / len(bins), np.bincount(bins, errors) / np.bincount(bins)
    show(f"{title}: AUC, share and error by confidence", area, shares, means)


class Tally:
    def __init__(self):
        self.scans, self.refused, self.unsound = 0, [], 0

    def meshed(self, name, scan, work):
        self.scans += 1
        try:
            result = meshed(scan, work)
        except Refusal as refusal:
            return self.refused.append(f"{name}: {refusal.cause}")
        self.unsound += any(len(meshlab_intersections(m.points, m.faces)) for m in (result.heart, result.lv_wall))
        return result

    def show(self):
        show("scans, refused, with an intersection", self.scans, len(self.refused), self.unsound)
        print(*self.refused, sep="\n")


def painted_scans(data, work):
    """Each heart as 4 CT and 4 MR scans that are scored, and 16 more in random fields of view."""
    tally, scores, vertices = Tally(), {}, []
    for number, (name, labels, tissues) in enumerate(hearts(data, work)):
        ceiling = score(TEMPLATE.moved(fit_labels(TEMPLATE, labels).placed), labels)
        scores.setdefault(f"{name}, from the label map itself", []).append(ceiling)
        for copy in range(24):
            modality, truth = ("ct", "mr")[copy % 2], labels
            scan = painted(tissues, modality, [1, number, copy])
            if copy >= 8:
                points = scan.grid.points()
                heart = labels.grid.points()[(labels.array > 0) & (labels.array < anatomy.AORTA)]
                scan.array[~field_of_view(points, heart, np.random.default_rng([2, number, copy]))] = -3000 * (
                    1 - copy % 2
                )
            if name == "hearts" and copy % 8 >= 6:
                scan, truth = (Volume(each.array, CHILD @ each.affine) for each in (scan, labels))
            if (result := tally.meshed(f"{name} {number}/{copy}", scan, work)) and copy < 8:
                for key in (f"{name} {modality}", f"both {modality}"):
                    scores.setdefault(key, []).append(scores_now := score(result.mesh, truth))
                vertices += errors_and_confidence(result, truth)
                show(f"  {name} {number}/{copy}", *list(scores_now["whole_heart"].values())[::2])
    for key, rows in sorted(scores.items()):
        names = [name for name in rows[0] if all(name in row for row in rows)]
        print(key, names)
        for measure in ("dice", "assd_mm"):
            show(f"  {measure}", [np.mean([row[name][measure] for row in rows]) for name in names])
    show_confidence("painted", vertices)
    tally.show()


def alterations(scan, heart):
    rng, centre = np.random.default_rng(0), heart.mean(0)
    turn = Rotation.from_rotvec(15 * np.array([0.48, 0.6, 0.64]), degrees=True).as_matrix()
    turned = resample(scan, scan.grid.moved(affine_matrix(turn, centre - turn @ centre)))
    noise = 25 if scan.array.min() < -500 else 0.04 * scan.array.max()
    yield "cropped", scan.crop(scan.grid.box(heart, 5))
    yield "turned", Volume(np.nan_to_num(turned, nan=scan.array.min()), scan.affine)
    yield "noisy", Volume(np.float32(scan.array + rng.normal(0, noise, scan.array.shape)), scan.affine)
    yield "thinned", Volume(scan.array[::2], scan.affine @ np.diag([2, 1, 1, 1]))


def real_scans(data, work):
    """Each CT and test MR scan altered in four ways, and the other MR scans in two."""
    tally, vertices, chambers = Tally(), [], ("la", "lv", "ra", "rv")
    for file in (*sorted(data.glob("ct/*/lidc_000[136]*")), *sorted(data.glob("mr/*/*_image*"))):
        if (first := tally.meshed(file.name, scan := read_volume(file), work)) is None:
            continue
        if file.parts[-3:-1] == ("mr", "test"):
            vertices += errors_and_confidence(first, read_labels(Path(str(file).replace("image", "label")), "la=1"))
        changes = {}
        for name, altered in list(alterations(scan, first.heart.points))[:: 1 + (file.parts[-3:-1] == ("mr", "train"))]:
            if result := tally.meshed(f"{file.name} {name}", altered, work):
                changes[name] = max((100 * (result.volumes_ml[c] / first.volumes_ml[c] - 1) for c in chambers), key=abs)
        show(f"{file.name}: largest change in a chamber, %", *changes.values())
    show_confidence("real LA", vertices)
    tally.show()


def beat(data, work):
    for number, (_, labels, tissues) in enumerate(hearts(data, work, ["hearts/test/*.gz"])):
        scans, truth = beating(tissues, TEMPLATE.moved(fit_labels(TEMPLATE, labels).placed), 10, seed=number)
        files = [work / f"phase {phase}.mha" for phase in range(10)]
        for file, scan in zip(files, scans, strict=True):
            write_volume(file, scan)
        seconds = []
        for count in (1, 1, 10):
            started, result = time.perf_counter(), mesh_whole_heart(frames=files[:count])
            seconds.append(time.perf_counter() - started)
        for side in ("lv", "rv"):
            volumes = [mesh.surface([anatomy.STRUCTURES[side]]).volume_ml for mesh in truth]
            found = result.report["cycle"][side]["ejection_fraction_percent"]
            show(f"{side} ejection fraction: true, found", 100 * (1 - min(volumes) / max(volumes)), np.float64(found))
        show("seconds: first phase, each later one", seconds[1], (seconds[2] - seconds[1]) / 9)


def fine_tuning(data, work):
    """A contrast that training never showed: bright fat, bright muscle, and a right heart darker than both."""

    def unfamiliar(rng):
        mean, texture = usual(rng)
        mean[[anatomy.MYOCARDIUM, t.WALL, t.LV_TRABECULAE]] = 0.8
        mean[[anatomy.RA, anatomy.RV, anatomy.PULMONARY_ARTERY, t.RV_TRABECULAE, *t.LEADS, *t.LEADS.values()]] = 0.45
        mean[[t.FAT, t.HEART_FAT]] = 1.4
        return mean, texture

    usual, t.mr_contrast = t.mr_contrast, unfamiliar
    chosen = hearts(data, work, ["hearts/train/heart_0[4789]*", "hearts/train/heart_11*", "hearts/test/heart_01*"])
    for number, (_, labels, tissues) in enumerate(chosen):
        (folder := work / ("five" if number < 5 else "sixth")).mkdir(exist_ok=True)
        write_volume(folder / f"{number}_image.mha", painted(tissues, "mr", [3, number]))
        write_volume(folder / f"{number}_label.mha", labels)
    t.mr_contrast, scheme, run = usual, ("--labels", "heartmesh"), work / "tuned"
    main(["evaluate", "whole-heart", str(work / "sixth"), *scheme])
    main(
        [
            "train",
            "whole-heart",
            str(work / "five"),
            *scheme,
            "--model",
            "shipped",
            "--minutes",
            "10",
            "--out",
            str(run),
        ]
    )
    main(["evaluate", "whole-heart", str(work / "sixth"), *scheme, "--model", str(run / "model.safetensors")])


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (painted_scans, real_scans, beat, fine_tuning)}
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[3:] or PARTS:
        PARTS[chosen](Path(sys.argv[1]), Path(sys.argv[2]))

"""A batch of 200 good and bad cases: whole, killed and resumed, on Dask with a worker killed, and on one worker.

`python -m benchmarks.cohort DATA WORK JOB`, from Testing. The good cases are the real data, over and over.
"""

import csv
import shutil
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import SimpleITK as sitk

import heartmesh
from heartmesh.formats.images import read_volume
from support.cluster import cluster
from support.dicom import write_enhanced, write_slices

COUNT = 200


def scans(data, work):
    """Good inputs, each with the clean file that it must match, and bad ones with a word of their cause."""
    cts = sorted(data.glob("ct/*/lidc_000[136]*"))
    good = {file: file for file in (*sorted(data.glob("mr/*/*_image*")), *cts)}
    write_slices(volume := read_volume(cts[0]), work / "dicom")
    write_enhanced([volume], work / "enhanced/IM1")
    sitk.WriteImage(sitk.PermuteAxes(sitk.ReadImage(cts[0]), [2, 0, 1]), work / "permuted.mha")
    good |= dict.fromkeys((work / "dicom", work / "enhanced", work / "permuted.mha"), cts[0])
    write_slices(volume, work / "gap")[40].unlink()
    (work / "cut.nii.gz").write_bytes(cts[0].read_bytes()[:900_000])
    bad = {work / "gap": "missing", work / "cut.nii.gz": "cut off", next(data.glob("ct/*/lidc_0002*")): "no contrast"}
    return good, bad | {next(data.glob("hvsmr/out_of_scope/*image*")): "No heart"}


def contours(data, work):
    good = [*sorted(data.glob("acdc/*/*_gt.nii.gz")), *sorted(data.glob("sliced/*/*/")), data / "cine/misaligned"]
    (work / "cut.nii.gz").write_bytes(good[0].read_bytes()[:900])
    shutil.copytree(data / "cine/misaligned", work / "garbled")
    (work / "garbled/GPFile_000.txt").write_text("1\t2\t3\tKNEE\t4\n")
    bad = {work / "cut.nii.gz": "cut off", work / "garbled": "line 1", data / "hearts/test/heart_01.nii.gz": "limit"}
    return {each: each for each in good}, bad


def start(job, work, out, *options):
    command = [sys.executable, "-m", "heartmesh", "batch", job, work / "cases", "--out", work / out, *options]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def ended(batch):
    """The number of each case as it ends."""
    return enumerate((line for line in batch.stderr if f"/{COUNT} " in line or "/40 " in line), 1)


def timed(job, work, out, *options):
    """Seconds, and the workers' memory in GiB after each case."""
    started, batch, memory = time.perf_counter(), start(job, work, out, *options), []
    for _ in ended(batch):
        memory.append(sum(each.memory_info().rss for each in (batch, *batch.children())) / 2**30)
    assert batch.wait() == 0
    return time.perf_counter() - started, memory


def main(data, work, job):
    data, work = Path(data).resolve(), Path(work).resolve()
    (work / "cases").mkdir(parents=True)
    good, bad = (scans if job == "whole-heart" else contours)(data, work)
    turns, sources = (cycle(good), cycle(bad)), {}
    for number in range(COUNT):
        source = sources[f"{number:03d}"] = next(turns[number % 5 == 4])
        (work / "cases" / f"{number:03d}{''.join(source.suffixes)}").symlink_to(source)

    seconds, memory = timed(job, work, "whole", "--workers", "2")
    print(f"Two workers: {seconds:.0f} s. GiB by fifths:", np.reshape(memory, (5, -1)).max(1).round(2), flush=True)
    mesh = heartmesh.mesh_whole_heart if job == "whole-heart" else heartmesh.mesh_biventricle
    alone = {clean: mesh(clean).report for clean in set(good.values())}
    table, worst = (work / "whole/cases.csv").read_text(), 0
    for row in csv.DictReader(table.splitlines()):
        if (source := sources[row["case"]]) in bad:
            assert bad[source] in row["cause"], row
            continue
        report = alone[good[source]]
        frame = report["frames"][report["cycle"]["ed_frame"]] if "cycle" in report else report
        worst = max(worst, *(abs(float(row[f"{name}_ml"]) / ml - 1) for name, ml in frame["volumes_ml"].items()))
    print(f"Every bad case names its cause. Good volumes are within {worst:.3%} of single runs'.", flush=True)

    batch = start(job, work, "killed", "--workers", "2")
    next(number for number, _ in ended(batch) if number == COUNT // 2)
    batch.kill()
    dates = {file: file.stat().st_mtime_ns for file in work.glob("killed/*/report.json")}
    timed(job, work, "killed", "--workers", "2")
    print(f"Killed with {len(dates)} done. Repeated:", sum(file.stat().st_mtime_ns != dates[file] for file in dates))
    with cluster(2) as (address, workers):
        batch = start(job, work, "dask", "--scheduler", address)
        for number, _ in ended(batch):
            if number == 3 * COUNT // 4:
                workers[0].kill()
    for out in ("killed", "dask"):
        print(f"The same table, {out}:", (work / out / "cases.csv").read_text() == table, flush=True)

    some = ["--cases", "0[0-3]*"] * (job == "whole-heart")
    one, two = (timed(job, work, f"on {count}", "--workers", count, *some)[0] for count in "12")
    print(f"{40 if some else COUNT} cases: {one:.0f} s on one worker, {two:.0f} s on two: {one / two:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times both jobs: `python Testing/benchmarks/speed.py DATA [--linflonet PYTHON]`. Each figure is a median of three."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import heartmesh
from heartmesh.core.mesh import Surface
from heartmesh.formats.meshes import write_mesh
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.jobs.process import Worker
from heartmesh.wholeheart.template import load_template

# A child's peak memory starts at its parent's, so a small process starts it and measures it.
MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_maxrss)
sys.exit(status > 0)
"""
LOAD_MODULES = """
import time
from support import host
started = time.perf_counter()
host.load_module("LinFloHeart"), host.load_module("BiVContourRecon")
print(f"{'loading both Slicer modules':<52}{time.perf_counter() - started:7.2f} s")
"""


def cold(name, *command):
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        peak_kib = int(subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *map(os.fspath, command)]))
        runs.append((time.perf_counter() - started, peak_kib / 2**20))
    print("{:<52}{:7.2f} s{:7.2f} GiB".format(name, *np.median(runs, axis=0)), flush=True)


def warm(name, call):
    runs = []
    for _ in range(4):
        started = time.perf_counter()
        call()
        runs.append(time.perf_counter() - started)
    print(f"{name:<52}{statistics.median(runs[1:]):7.2f} s", flush=True)


def enlarge(source, path, size):
    image = sitk.ReadImage(source)
    spacing = np.multiply(image.GetSpacing(), image.GetSize()) / size
    grid = (image.GetOrigin(), spacing.tolist(), image.GetDirection())
    sitk.WriteImage(sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid, -1000, sitk.sitkInt16), path)


def time_linflonet(python, scan, scratch):
    """With our template as separate shells in its unit cube. That has fewer faces than its own."""
    subprocess.run([python, "-I", Path(__file__).with_name("linflonet_model.py"), scratch / "model.pth"], check=True)
    shells = [load_template().surface([value]) for value in range(1, 8)]
    starts = np.cumsum([0, *(len(shell.points) for shell in shells)])
    faces = np.vstack([shell.faces + start for shell, start in zip(shells, starts, strict=False)])
    write_mesh(scratch / "shells.vtp", Surface(np.vstack([shell.points for shell in shells]) / 360 + 0.5, faces))
    options = ["--model", scratch / "model.pth", "--template", scratch / "shells.vtp", "--modality", "ct"]
    cold(
        "linflonet, 512x512x300 CT",
        python,
        "-I",
        "-m",
        "linflonet",
        "predict",
        "-i",
        scan,
        "-o",
        scratch / "peer",
        *options,
    )


def time_slicer(ct, views, cycle):
    sys.path.append(str(Path(__file__).parents[1]))
    from support import host

    def apply(name, panel):
        stalls = []

        def click():
            started = time.perf_counter()
            panel.ui.applyButton.click()
            stalls.extend([time.perf_counter() - started, host.wait_until(lambda: panel.run is None)])
            assert panel.ui.statusLabel.text == "Done."

        warm(f"panel, {name}, new worker", lambda: (Worker.dismiss_warm(), click()))
        warm(f"panel, {name}, warm worker", click)
        print(f"{'  longest stall of the event loop':<52}{max(stalls):7.2f} s")

    subprocess.run([sys.executable, "-c", LOAD_MODULES], cwd=Path(__file__).parents[1], check=True)
    host.start()
    whole, biventricle = map(host.open_panel, ("LinFloHeart", "BiVContourRecon"))
    whole.settings["input"] = host.load(ct)
    apply("512x512x300 CT", whole)
    biventricle.settings["views"] = [host.load_segmentation(file) for file in sorted(views.iterdir())]
    apply("one cine frame", biventricle)
    biventricle.settings["views"], biventricle.settings["guidePoints"] = [], str(cycle)
    apply("25 frames", biventricle)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--linflonet", metavar="PYTHON", help="a Python that has linflonet, to time it beside us")
    options = parser.parse_args()
    data, command = options.data, (sys.executable, "-m", "heartmesh")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        ct, mr, out = (
            scratch / "ct.nii.gz",
            data / "mr/test/la_004_image.nii.gz",
            ("--out", scratch / "out", "--overwrite"),
        )
        enlarge(data / "ct/test/lidc_0001.nii.gz", ct, (512, 512, 300))
        cold("command line, 512x512x300 CT", *command, "whole-heart", ct, *out)
        if options.linflonet:
            time_linflonet(options.linflonet, ct, scratch)
        cold("command line, MR", *command, "whole-heart", mr, *out)
        cold(
            "command line, label map",
            *command,
            "whole-heart",
            data / "hearts/test/heart_01.nii.gz",
            "--labels",
            "heartmesh",
            *out,
        )
        cold(
            "command line, one frame of guide points",
            *command,
            "biventricle",
            data / "sliced/heart_01_strong/points",
            *out,
        )
        cold("command line, 25 frames", *command, "biventricle", data / "cine/cycle", *out)
        cold("command line, --help", *command, "--help")
        time_slicer(ct, data / "sliced/heart_01_strong/labels", data / "cine/cycle")
        warm("Python, MR", lambda: heartmesh.mesh_whole_heart(mr))
        for title, source in {
            "one frame of guide points": data / "sliced/heart_01_strong/points",
            "one frame of label images": data / "sliced/heart_01_strong/labels",
            "one ACDC stack": data / "acdc/patient001/patient001_frame01_gt.nii.gz",
            "25 frames": data / "cine/cycle",
        }.items():
            warm(f"Python, {title}", lambda source=source: heartmesh.mesh_biventricle(source))
            warm(
                "  and writing every file",
                lambda source=source: heartmesh.mesh_biventricle(source, scratch / "out", overwrite=True),
            )
    template = load_template()
    warm(
        f"intersection test, {len(template.faces):,} faces", lambda: intersecting_faces(template.points, template.faces)
    )


if __name__ == "__main__":
    main()

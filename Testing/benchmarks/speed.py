"""Times every feature through the command line, Python and the Slicer logic, with the peak memory of all processes.

The command line starts anew each time. Python and Slicer make one call first, whose time is in brackets.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

TESTING = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTING))

from benchmarks.features import FEATURES  # noqa: E402

from heartmesh.core.mesh import Surface  # noqa: E402
from heartmesh.formats.meshes import write_mesh  # noqa: E402
from heartmesh.wholeheart.template import load_template  # noqa: E402

LONG_SECONDS = 8
"""A command that takes longer runs once, and any other gives the median of its repeats."""


def high_water_gib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 2**20


def measured(*command):
    """Seconds, the sum of the peaks of the processes that were alive together, and what it printed."""
    started, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as said:
        process = psutil.Popen([*map(os.fspath, command)], stdout=said, stderr=said, cwd=TESTING)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):
                peak = max(peak, sum(high_water_gib(each.pid) for each in (process, *process.children(True))))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds, text = time.perf_counter() - started, (said.seek(0), said.read())[1]
    if process.returncode:
        sys.exit(f"{command} failed:\n{text}")
    return seconds, peak, text


def cold(command, out, repeats):
    runs = []
    while len(runs) < repeats and not (runs and runs[0][0] > LONG_SECONDS):
        shutil.rmtree(out, ignore_errors=True)
        runs.append(measured(*command)[:2])
    return np.median(runs, axis=0)


def linflonet(python, scan, work):
    """With our template as separate shells in its unit cube. That has fewer faces than its own."""
    subprocess.run([python, "-I", Path(__file__).with_name("linflonet_model.py"), work / "model.pth"], check=True)
    shells = [load_template().surface([value]) for value in range(1, 8)]
    starts = np.cumsum([0, *(len(shell.points) for shell in shells)])
    faces = np.vstack([shell.faces + start for shell, start in zip(shells, starts, strict=False)])
    write_mesh(work / "shells.vtp", Surface(np.vstack([shell.points for shell in shells]) / 360 + 0.5, faces))
    options = ["--model", work / "model.pth", "--template", work / "shells.vtp", "--modality", "ct"]
    return [python, "-I", "-m", "linflonet", "predict", "-i", scan, "-o", work / "out", *options]


def cells(feature, options, work):
    words, out, seconds = feature.words(options.data.resolve(), work), work / "out", 0
    for interface in ("command", "python", "slicer", "linflonet"):
        if interface not in set(feature.interfaces.split()) & set(options.interfaces):
            yield ""
        elif interface == "command":
            seconds, peak = cold([sys.executable, "-m", "heartmesh", *words, "--out", out], out, options.repeats)
            yield f"{seconds:.2f} s" + f", {peak:.2f} GiB" * bool(seconds > 1)
        elif interface == "linflonet":
            command = options.linflonet and linflonet(options.linflonet, words[1], work)
            yield "{:.1f} s, {:.2f} GiB".format(*cold(command, out, options.repeats)) if command else ""
        else:
            calls = 1 + (1 if seconds > LONG_SECONDS else options.repeats)
            arguments = [str(calls), out, json.dumps(feature.options), *words[: len(feature.command.split())]]
            _, peak, text = measured(sys.executable, "-m", "benchmarks.callers", interface, *arguments)
            first, *later = map(float, re.findall(r"^seconds (.*)", text, re.MULTILINE))
            yield f"{statistics.median(later):.2f} s ({first:.1f}), {peak:.2f} GiB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--linflonet", metavar="PYTHON", help="a Python that has linflonet, to time it beside us")
    parser.add_argument("--only", default="", metavar="REGEX", help="the features whose names match")
    parser.add_argument("--interfaces", nargs="+", default=["command", "python", "slicer", "linflonet"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", type=Path, help="keeps the large inputs, 3 GB, for the next run")
    options = parser.parse_args()
    print("| | Command line | Python | Slicer logic | linflonet |", "|---|---|---|---|---|", sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        for feature in FEATURES:
            if re.search(options.only, feature.name):
                row = cells(feature, options, (options.work or Path(scratch)).resolve())
                print("|", " | ".join([feature.name, *row]), "|", flush=True)


if __name__ == "__main__":
    main()

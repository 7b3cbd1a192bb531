"""How long the panels stall Slicer's event loop: `python -m benchmarks.panels DATA WORK`, from Testing."""

import sys
import time
from pathlib import Path

from support import host


def stall(name, panel):
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        panel.ui.applyButton.click()
        seconds += [time.perf_counter() - started, host.wait_until(lambda: panel.run is None)]
        assert panel.ui.statusLabel.text == "Done."
    print(f"{name}: longest stall {max(seconds):.2f} s")


def main(data, work):
    started = time.perf_counter()
    host.load_module("LinFloHeart"), host.load_module("BiVContourRecon")
    print(f"Loading both modules: {time.perf_counter() - started:.2f} s")
    from benchmarks.features import made

    host.start()
    whole, biventricle = map(host.open_panel, ("LinFloHeart", "BiVContourRecon"))
    whole.settings["input"] = host.load(made("ct-300.nii.gz", data, work))
    stall("CT 512x512x300", whole)
    files = sorted((data / "sliced/heart_01_strong/labels").iterdir())
    biventricle.settings["views"] = [*map(host.load_segmentation, files)]
    stall("1 frame", biventricle)
    biventricle.settings["views"], biventricle.settings["guidePoints"] = [], str(data / "cine/cycle")
    stall("25 frames", biventricle)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

import json
import os
import subprocess
import sys

import pytest

from support.data import DATA, ROOT


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_demo_and_a_real_scan(tmp_path, source):
    pip, site = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "site"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", site, package], check=True)

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True)

    assert str(site) in run(sys.executable, "-c", "from heartmesh.core.resources import FOLDER; print(FOLDER)")
    assert "report.html" in run(site / "bin/heartmesh", "demo")
    assert 60 < json.loads((tmp_path / "heartmesh-demo/whole-heart/report.json").read_text())["volumes_ml"]["lv"] < 200
    if DATA.is_dir():
        assert "report.html" in run(
            site / "bin/heartmesh", "whole-heart", DATA / "ct/test/lidc_0001.nii.gz", "--out", "ct"
        )

import re

from support import host
from support.data import ROOT


def test_the_console_examples_run_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    host.load_module("LinFloHeart"), host.load_module("BiVContourRecon")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/slicer.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    assert abs(names["refitted"].report["volumes_ml"]["lv"] / names["heart"].report["volumes_ml"]["lv"] - 1) < 0.02
    assert (tmp_path / "refitted/heart.vtp").is_file()
    assert any((tmp_path / "lv-wall").glob("*.vtu"))
    assert names["ventricles"].browser.GetSelectedItemNumber() == 4

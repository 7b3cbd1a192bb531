import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import host
from support.data import ROOT

MODULES = ("LinFloHeart", "BiVContourRecon")
# Installs what is listed, under the path that it is listed by, into one folder, as Slicer's macro does.
SLICER_CONFIG = """
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/empty.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(ARG WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${ARGN})
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "unknown: ${ARG_UNPARSED_ARGUMENTS}")
  endif()
  foreach(file ${ARG_SCRIPTS} ${ARG_RESOURCES})
    cmake_path(GET file PARENT_PATH folder)
    install(FILES ${file} DESTINATION ./${folder})
  endforeach()
endfunction()
"""


def in_host(code, cwd):
    """Runs in a Python whose editable install cannot supply the package."""
    start = (
        f"import sys; sys.path = [p for p in sys.path if p != {str(ROOT)!r}]\nfrom support import host\nhost.start()\n"
    )
    return subprocess.run(
        [sys.executable, "-c", start + code], cwd=cwd, env=os.environ | {"PYTHONPATH": str(ROOT / "Testing")}
    )


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "empty.cmake").touch()
    cmake = shutil.which("cmake", path=Path(sys.executable).parent)
    subprocess.run([cmake, "-S", ROOT, "-B", folder / "build", f"-DSlicer_DIR={folder}"], check=True)
    subprocess.run([cmake, "--install", folder / "build", "--prefix", folder / "mödules 1"], check=True)
    return folder / "mödules 1"


def test_cmake_ships_every_file(installed):
    def files(folder):
        return {f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file() and f.suffix != ".pyc"}

    wanted = {f"{top}/{name}" for top in ("heartmesh", "Resources") for name in files(ROOT / top)}
    for module in MODULES:
        own = files(ROOT / module) - {"CMakeLists.txt"}
        wanted |= {f"{module}/{name}" if name.startswith("Scripts") else name for name in own}
    assert files(installed) == wanted
    assert {file.stem for file in installed.glob("*.py")} == set(MODULES)  # Slicer loads each as a module


def test_both_self_tests_pass_from_the_installed_layout_without_torch_in_slicer(installed, tmp_path):
    code = f"""
for name in {MODULES}:
    host.open_panel(name, {str(installed)!r})
    getattr(sys.modules[name], name + "Test")().runTest()
assert sys.modules["heartmesh"].__file__.startswith({str(installed)!r})
assert not {{"torch", "pymeshlab", "SimpleITK", "safetensors"}} & set(sys.modules)
"""
    assert in_host(code, tmp_path).returncode == 0


def test_the_archive_works_once_its_module_folders_are_added(tmp_path):
    archive = subprocess.check_output([sys.executable, ROOT / "tools/archive.py", tmp_path], text=True).strip()
    shutil.unpack_archive(archive, tmp_path)
    top = Path(archive).with_suffix("")
    code = f"""
panels = [host.open_panel(name, {str(top)!r} + "/" + name) for name in {MODULES}]
assert sys.modules["heartmesh"].__file__.startswith({str(top)!r})
assert "loaded" in host.click(panels[1], "sampleButton")
"""
    assert in_host(code, tmp_path).returncode == 0


def test_the_three_descriptions_agree():
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text()))
    s4ext = dict(line.split(" ", 1) for line in (ROOT / "LinFloHeart.s4ext").read_text().splitlines())
    entry = json.loads((ROOT / "LinFloHeart.json").read_text())
    assert [cmake["DEPENDS"]] == [s4ext["depends"]] == entry["build_dependencies"]
    assert (cmake["DESCRIPTION"], entry["category"]) == (s4ext["description"], s4ext["category"])
    assert all((ROOT / name).is_file() for name in (s4ext["iconurl"], *s4ext["screenshoturls"].split()))


def test_the_training_script_exits_with_a_true_code_and_its_model_can_be_picked(
    installed, tmp_path, ventricle_panel, cine
):
    def run(script, *arguments):
        code = (
            f"import runpy; sys.argv = {['train.py', *arguments]}; runpy.run_path({str(script)!r}, run_name='__main__')"
        )
        return in_host(code + "\nsys.exit(99)", tmp_path).returncode

    script = installed / "BiVContourRecon/Scripts/train.py"
    assert run(script, "--", "prepare", "--out", "päck 1", "--count", "12") == 0
    assert run(script, "päck 1", "--out", "run", "--steps", "2", "--model", "shipped") == 0
    assert run(ROOT / "LinFloHeart/Scripts/train.py", "nothing", "--out", "run") == 2
    assert run(installed / "LinFloHeart/Scripts/train.py", "--no-such-option") == 2
    ventricle_panel.settings["views"] = [host.load_segmentation(file) for file in cine[0]]
    ventricle_panel.ui.model.currentPath = str(tmp_path / "run/checkpoint.safetensors")
    assert "is not a biventricle model" in host.click(ventricle_panel)
    ventricle_panel.ui.model.currentPath = str(tmp_path / "run/model.safetensors")
    assert host.click(ventricle_panel) == "Done."

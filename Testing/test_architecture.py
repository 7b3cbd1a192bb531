import ast
import subprocess
import sys

import pytest

from support.data import ROOT

LAYERS = ["core", "geometry", "formats", "training", "wholeheart", "biventricle", "simulation", "jobs", "scene"]
LAYERS += ["commands", "cli"]
SOURCES = [path for path in (ROOT / "heartmesh").rglob("*.py") if not path.name.startswith("__")]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer_of(path):
    return path.relative_to(ROOT / "heartmesh").parts[0].removesuffix(".py")


def loaded_by(code):
    output = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], cwd=ROOT)
    return {name.partition(".")[0] for name in output.decode().split()}


def test_imports_point_down_the_layers():
    for path in SOURCES:
        for names in imports(path):
            if names[0] == "heartmesh" and names[1:]:
                assert LAYERS.index(names[1]) <= LAYERS.index(layer_of(path)), f"{path} imports {'.'.join(names)}"


def test_only_the_scene_imports_slicer_and_core_needs_only_numpy():
    for path in SOURCES:
        outside = {names[0] for names in imports(path)} - set(sys.stdlib_module_names) - {"heartmesh"}
        assert layer_of(path) == "scene" or not outside & {"slicer", "qt", "ctk"}, path
        assert layer_of(path) != "core" or outside <= {"numpy"}, path


def test_ventricles_are_reconstructed_without_torch(cine):
    assert "torch" not in loaded_by(f"import heartmesh; heartmesh.mesh_biventricle({[*map(str, cine[0])]})")


def test_packages_have_empty_inits():
    assert not any(path.read_text() for path in (ROOT / "heartmesh").glob("*/__init__.py"))


@pytest.mark.parametrize("module", ["heartmesh", "heartmesh.cli"])
def test_the_entry_points_import_nothing_heavy(module):
    assert not loaded_by(f"import {module}") & {"numpy", "torch", "vtkmodules", "SimpleITK"}

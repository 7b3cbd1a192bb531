"""Where the shipped weights, template and recipes are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds them inside the package; a checkout and the Slicer extension, beside it.
FOLDER = _PACKAGE / "Resources" if (_PACKAGE / "Resources").is_dir() else _PACKAGE.parent / "Resources"

WHOLE_HEART_MODEL = FOLDER / "heartmesh-whole-heart.safetensors"
WHOLE_HEART_RECIPE = FOLDER / "heartmesh-whole-heart.toml"
PAPER_RECIPE = FOLDER / "heartmesh-whole-heart-paper.toml"
TEMPLATE = FOLDER / "heartmesh-template.vtp"
TEMPLATE_RECIPE = FOLDER / "heartmesh-template.toml"
BIVENTRICLE_MODEL = FOLDER / "heartmesh-biventricle.safetensors"
PANEL = FOLDER / "heartmesh-panel.ui"
TERMINOLOGY = FOLDER / "heartmesh.term.json"
BIVENTRICLE_RECIPE = FOLDER / "heartmesh-biventricle.toml"

"""Makes the archive that users unpack and add to Slicer without building: `python tools/archive.py [FOLDER]`."""

import runpy
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_SHIPPED = ("LinFloHeart", "BiVContourRecon", "heartmesh", "Resources", "docs", "examples", "*.md", "LICENSE")


def make_archive(folder: Path) -> Path:
    name = f"LinFloHeart-{runpy.run_path(str(ROOT / 'heartmesh/__init__.py'))['__version__']}"
    files = [file for pattern in _SHIPPED for top in ROOT.glob(pattern) for file in (top, *top.rglob("*"))]
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(files):
            if file.is_file() and "__pycache__" not in file.parts:
                archive.write(file, name / file.relative_to(ROOT))
    return path


if __name__ == "__main__":
    print(make_archive(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist"))

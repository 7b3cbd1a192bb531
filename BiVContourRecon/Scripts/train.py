"""Slicer --no-main-window --python-script BiVContourRecon/Scripts/train.py -- [prepare] ARGUMENTS"""

import sys
import traceback
from pathlib import Path


def main() -> int:
    try:
        # The module lies one folder up in a checkout, and two in a built extension.
        sys.path += map(str, Path(__file__).resolve().parents[1:3])
        from BiVContourRecon import BiVContourReconLogic  # type: ignore[attr-defined]
        from heartmesh.cli import training_script

        return training_script(BiVContourReconLogic(), sys.argv[1:])
    except Exception:
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())  # without it Slicer stays open

"""What all jobs share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.formats.folders import describe_input

PathLike = str | os.PathLike[str]
REPORT_VERSION = 1


def text_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def text_paths(paths: PathLike | Sequence[PathLike] | None) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths or ()]


def report_header(job: str, *sources: Path) -> dict[str, Any]:
    return {
        "format_version": REPORT_VERSION,
        "job": job,
        "heartmesh_version": heartmesh.__version__,
        "input": describe_input(*sources),
    }

"""What all jobs share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.formats.folders import REPORT_VERSION, describe_input
from heartmesh.formats.names import THUMBNAIL

PathLike = str | os.PathLike[str]


def text_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def text_paths(paths: PathLike | Sequence[PathLike] | None) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths or ()]


def report_header(job: str, *sources: Path, batch_key: str | None = None) -> dict[str, Any]:
    return {
        "format_version": REPORT_VERSION,
        "job": job,
        "heartmesh_version": heartmesh.__version__,
        "input": describe_input(*sources),
    } | ({} if batch_key is None else {"batch_key": batch_key})


def pages(batch_key: str | None) -> list[str]:
    return ["report.html", *[THUMBNAIL] * (batch_key is not None)]

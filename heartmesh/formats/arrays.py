"""Safetensors files with a kind and a format version: models, checkpoints, packs and results. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array

FORMAT_VERSION = 1


def write_arrays(path: Path, kind: str, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
    """The file appears whole or not at all."""
    header = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, "facts": facts})
    partial = path.with_name(f"{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(save({name: np.asarray(a, order="C") for name, a in arrays.items()}, {"heartmesh": header}))
    partial.replace(path)


def read_arrays(path: Path, kind: str) -> tuple[dict[str, Array], dict[str, Any]]:
    remedy = f"Give a {kind} file that heartmesh wrote."
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("heartmesh", "{}"))
            if header.get("kind") != kind:
                raise Refusal(f"{path} is not a {kind} file.", remedy)
            if header["format_version"] > FORMAT_VERSION:
                raise Refusal(f"{path} was written by a newer heartmesh.", "Upgrade heartmesh to read it.")
            return {name: file.get_tensor(name) for name in file.keys()}, header["facts"]  # noqa: SIM118
    except (OSError, SafetensorError, ValueError) as error:
        raise Refusal(f"{path} is missing or damaged ({error}).", remedy) from error

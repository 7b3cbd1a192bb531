"""Safetensors files with a kind and a format version: models, checkpoints, packs and results. Nothing is pickled."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array
from heartmesh.formats.folders import flush

FORMAT_VERSION = 1


def write_arrays(path: Path, kind: str, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
    """The file appears whole or not at all."""
    arrays, facts = {name: np.asarray(a, order="C") for name, a in arrays.items()}, json.loads(json.dumps(facts))
    header = {"kind": kind, "format_version": FORMAT_VERSION, "facts": facts, "crc32": _checksum(arrays, facts)}
    partial = path.with_name(f"{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(save(arrays, {"heartmesh": json.dumps(header)}))
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_arrays(path: Path, kind: str) -> tuple[dict[str, Array], dict[str, Any]]:
    remedy = f"Give a {kind} file that heartmesh wrote."
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("heartmesh", "{}"))
            if header.get("kind") != kind:
                raise Refusal(f"{path} is not a {kind} file.", remedy)
            if header["format_version"] > FORMAT_VERSION:
                raise Refusal(f"{path} was written by a newer heartmesh.", "Upgrade heartmesh to read it.")
            arrays, facts = {name: file.get_tensor(name) for name in file.keys()}, header["facts"]  # noqa: SIM118
        if "crc32" in header and header["crc32"] != _checksum(arrays, facts):  # files of 0.2 have none
            raise ValueError("its checksum is wrong")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"{path} is missing or damaged ({error}).", remedy) from error
    return arrays, facts


def _checksum(arrays: dict[str, Array], facts: dict[str, Any]) -> int:
    layout = [(name, arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)]
    value = zlib.crc32(json.dumps([facts, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].ravel().data, value)
    return value

"""The files of the volume templates. They are packed tightly, since all five ship with the package."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from heartmesh.core import resources
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.complexes import template_hash
from heartmesh.geometry.nearest import Places
from heartmesh.geometry.tetrahedra import EDGES, volumes
from heartmesh.simulation.filling import require_tetgen
from heartmesh.simulation.heart_walls import THIN
from heartmesh.simulation.solid import Solid
from heartmesh.simulation.volume_templates import VolumeTemplate, build_volume_template

_KIND = "volume template"
_STEP_MM = 1 / 32
_WHOLE_SHARE = 255


def file_name(part: str) -> str:
    return f"heartmesh-tetrahedra-{part}.safetensors"


def volume_template_for(part: str, template: Complex) -> VolumeTemplate:
    """The shipped tetrahedra if they belong to `template`. A user's own template is filled now."""
    arrays, facts = read_arrays(resources.FOLDER / file_name(part), _KIND)
    if facts["template"] != template_hash(template):
        require_tetgen("A result from your own template or shape model")
        return build_volume_template(part, template)
    tables = {name: _unpacked(packed, facts["columns"][name]) for name, packed in arrays.items()}
    cells, anchors = tables["cells"], tables["anchors"]
    corners, (regions, pieces, is_turned) = cells[:, :4], cells[:, 4:].T
    tetrahedra = np.where(is_turned[:, None] > 0, corners[:, [0, 2, 1, 3]], corners)
    solid = Solid.bare(tables["nodes"] * _STEP_MM, tetrahedra, pieces)
    skin = replace(solid.skin, face_ids=tables["face_ids"][:, 0], face_names=dict(facts["names"]))
    places = Places(anchors[:, 1], anchors[:, 2:] / anchors[:, 2:].sum(1, keepdims=True))
    return VolumeTemplate(replace(solid, skin=skin, regions=regions), anchors[:, 0], places)


def write_volume_template(path: Path, volume: VolumeTemplate, template: Complex) -> None:
    """Neighbouring nodes get close numbers, which packs well and gives solvers a narrow band."""
    solid = volume.solid
    pairs = solid.tetrahedra[:, EDGES].reshape(-1, 2)
    order = reverse_cuthill_mckee(sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), (len(solid.nodes),) * 2))
    numbers, nodes = np.argsort(order), solid.nodes[order]
    corners = np.sort(numbers[solid.tetrahedra])
    rows = np.lexsort(corners.T[::-1])
    pieces = np.where(np.isin(solid.regions, solid.skin.sides), solid.regions, THIN)  # what the skin parts
    renumbered = Solid.bare(nodes, corners[rows], pieces[rows])
    anchors = np.c_[numbers[volume.anchored], volume.places.triangles, np.rint(_WHOLE_SHARE * volume.places.shares)]
    tables = {
        "nodes": np.rint(nodes / _STEP_MM),
        "cells": np.c_[corners, solid.regions, pieces, volumes(nodes, corners) < 0][rows],
        "face_ids": renumbered.named_like(replace(solid.skin, faces=numbers[solid.skin.faces])).skin.face_ids[:, None],
        "anchors": anchors[np.argsort(anchors[:, 0])],
    }
    columns = {name: table.shape[1] for name, table in tables.items()}
    facts = {"template": template_hash(template), "names": [*solid.skin.face_names.items()], "columns": columns}
    write_arrays(path, _KIND, {name: _packed(table) for name, table in tables.items()}, facts)


def _packed(table: Array) -> Array:
    """The steps from row to row, with their signs in the lowest bit and their bytes sorted by significance."""
    steps = np.diff(table, axis=0, prepend=0).astype(np.int32)
    planes = np.ascontiguousarray(steps << 1 ^ steps >> 31, "<i4").view(np.uint8).T
    return np.frombuffer(zlib.compress(planes.tobytes(), 9), np.uint8)


def _unpacked(packed: Array, columns: int) -> Array:
    steps = np.frombuffer(zlib.decompress(packed.tobytes()), np.uint8).reshape(4 * columns, -1).T.copy().view("<i4")
    return np.cumsum(steps >> 1 ^ -(steps & 1), axis=0, dtype=np.int64)

"""The biventricle pack: simulated studies in their canonical pose, with the shape model that they came from."""

from dataclasses import dataclass
from pathlib import Path

from heartmesh.biventricle.shapes import Shapes, read_shapes, write_shapes
from heartmesh.core.volume import Array
from heartmesh.formats.arrays import read_arrays, write_arrays

FILES = _SHAPES, _STUDIES = "shapes.safetensors", "studies.safetensors"
_KIND = "biventricle pack"


@dataclass(frozen=True)
class Studies:
    """One row a study: the network's input, and the heart as `beating` makes it with the matrix into that pose."""

    inputs: Array
    coefficients: Array
    systoles: Array
    to_canonical: Array


def write_pack(pack: Path, shapes: Shapes, studies: Studies) -> None:
    write_shapes(pack / _SHAPES, shapes)
    write_arrays(pack / _STUDIES, _KIND, vars(studies), {})


def read_pack(pack: Path) -> tuple[Shapes, Studies]:
    return read_shapes(pack / _SHAPES), Studies(**read_arrays(pack / _STUDIES, _KIND)[0])

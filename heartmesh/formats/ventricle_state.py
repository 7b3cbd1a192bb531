"""state.safetensors of one biventricular frame. It holds the mean mesh too, since a user's model may have its own."""

from dataclasses import dataclass
from pathlib import Path

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.complexes import complex_from_arrays, complex_to_arrays, template_hash

_KIND = "biventricle state"


@dataclass(frozen=True)
class VentricleState:
    """`points` are the patient's. If they are a mirror image, the template's triangles face inward on them."""

    template: Complex
    points: Array
    is_mirrored: bool


def write_ventricle_state(path: Path, template: Complex, mesh: Complex) -> None:
    arrays, facts = complex_to_arrays(template)
    facts |= {"template": template_hash(template), "mirrored": bool(mesh.faces[0, 0] != template.faces[0, 0])}
    write_arrays(path, _KIND, arrays | {"fitted": mesh.points}, facts)


def read_ventricle_state(path: Path) -> VentricleState:
    arrays, facts = read_arrays(path, _KIND)
    return VentricleState(complex_from_arrays(arrays, facts), arrays["fitted"], facts["mirrored"])

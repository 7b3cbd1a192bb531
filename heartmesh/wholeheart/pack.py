"""The pack: a folder of arrays that `prepare` writes and `train` reads, one file a case and one for the template."""

from dataclasses import dataclass
from pathlib import Path

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid, Volume
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.complexes import complex_from_arrays, complex_to_arrays
from heartmesh.geometry.fields import sample, tensor

# Template space, where a case's deformation is stored. It serves any template that lies in this box.
LATTICE = Grid.cube(56, 3.2, centre=8.0)
DOUBTFUL = 255
"""The label where a model's own answer is not sure enough to learn from."""


@dataclass(frozen=True)
class Case:
    """A tissue map to paint, or a real scan, with the answer.

    `source` is "tissues", "ct" or "mr". `near` holds the heart at full detail, and `far` the whole chest, coarsely.
    `mapped` is where each point of `LATTICE` lies in this case. `surfaces` has one row for each point on the labels'
    smoothed marching-cubes surfaces: position, outward normal and structure.
    """

    source: str
    near: Volume
    far: Volume
    labels: Volume
    mapped: Array
    surfaces: Array | None = None
    held_out: bool = False

    def place(self, template_points: Array) -> Array:
        return sample(tensor(self.mapped).permute(3, 0, 1, 2), LATTICE, tensor(template_points)).numpy()


def write_case(folder: Path, name: str, case: Case) -> None:
    arrays = {"mapped": case.mapped.astype("float32")} | ({} if case.surfaces is None else {"surfaces": case.surfaces})
    for key, volume in {"near": case.near, "far": case.far, "labels": case.labels}.items():
        arrays |= {key: volume.array, f"{key}_affine": volume.affine}
    write_arrays(case_path(folder, name), "training case", arrays, {"source": case.source, "held_out": case.held_out})


def case_path(folder: Path, name: str) -> Path:
    return folder / "cases" / f"{name}.safetensors"


def write_template(folder: Path, template: Complex) -> None:
    write_arrays(folder / "template.safetensors", "training template", *complex_to_arrays(template))


def read_pack(folder: Path) -> tuple[Complex, list[Case]]:
    paths = sorted((folder / "cases").glob("*.safetensors"))
    if not paths:
        raise Refusal(f"{folder} holds no training cases.", "Make a pack with `heartmesh prepare whole-heart`.")
    template = complex_from_arrays(*read_arrays(folder / "template.safetensors", "training template"))
    return template, [_read_case(path) for path in paths]


def _read_case(path: Path) -> Case:
    arrays, facts = read_arrays(path, "training case")
    near, far, labels = (Volume(arrays[key], arrays[f"{key}_affine"]) for key in ("near", "far", "labels"))
    return Case(facts["source"], near, far, labels, arrays["mapped"], arrays.get("surfaces"), facts["held_out"])

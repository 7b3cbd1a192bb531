"""state.safetensors: the deformation behind a result, with which anything in template space can be carried along."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Grid
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.complexes import complex_from_arrays, complex_to_arrays
from heartmesh.geometry.flow import Deformation, Flow

_KIND = "whole-heart state"


@dataclass(frozen=True)
class State:
    """The delivered vertices are `deformation(template.points) + repairs`. A user's own template is kept too."""

    template_hash: str
    deformation: Deformation
    repairs: Array
    own_template: Complex | None = None


def write_state(path: Path, state: State) -> None:
    deformation, repaired = state.deformation, np.flatnonzero(state.repairs.any(1))
    arrays = {"pose": deformation.pose, "linear": deformation.linear}
    arrays |= {"repaired_vertices": repaired, "repairs": state.repairs[repaired]}
    for number, flow in enumerate(deformation.flows):
        arrays |= {f"velocity_{number}": flow.velocity, f"affine_{number}": flow.grid.affine}
    steps = [flow.steps for flow in deformation.flows]
    facts = {"template": state.template_hash, "vertices": len(state.repairs), "steps": steps}
    own_arrays, own_facts = complex_to_arrays(state.own_template) if state.own_template else ({}, {})
    write_arrays(path, _KIND, arrays | own_arrays, facts | own_facts)


def read_state(path: Path) -> State:
    arrays, facts = read_arrays(path, _KIND)
    flows = tuple(
        Flow(arrays[f"velocity_{n}"], Grid(arrays[f"velocity_{n}"].shape[1:], arrays[f"affine_{n}"]), steps)
        for n, steps in enumerate(facts["steps"])
    )
    repairs = np.zeros((facts["vertices"], 3), np.float32)
    repairs[arrays["repaired_vertices"]] = arrays["repairs"]
    own = complex_from_arrays(arrays, facts) if "faces" in arrays else None
    return State(facts["template"], Deformation(arrays["pose"], arrays["linear"], flows), repairs, own)

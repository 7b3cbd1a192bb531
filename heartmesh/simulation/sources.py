"""What an export needs from a result folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.ventricles import frame_folders
from heartmesh.core.volume import Array
from heartmesh.formats.complexes import template_hash
from heartmesh.formats.folders import REPORT, read_report
from heartmesh.formats.ventricle_state import read_ventricle_state

if TYPE_CHECKING:
    from heartmesh.geometry.flow import Deformation

_STATE = "state.safetensors"
_REMEDY = "Give the folder that `heartmesh whole-heart` or `heartmesh biventricle` wrote."


@dataclass(frozen=True)
class Source:
    """`frames` has the template's points on the patient. The whole heart has the first one's `deformation` too."""

    template: Complex
    frames: list[Array]
    deformation: "Deformation | None" = None
    is_mirrored: bool = False

    @property
    def mesh(self) -> Complex:
        """The first frame, facing outward."""
        faces = self.template.faces[:, :: -1 if self.is_mirrored else 1]
        return replace(self.template, points=self.frames[0].astype(float), faces=faces)


def find_states(result: Path) -> tuple[str, list[Path]]:
    """The job that wrote a folder, and its state files. One frame's folder counts as a result."""
    if not (result / REPORT).is_file() and (result / _STATE).is_file():
        return "whole-heart" if (result / "heart.vtp").exists() else "biventricle", [result / _STATE]
    report = read_report(result)
    if (job := report.get("job")) not in ("whole-heart", "biventricle"):
        raise Refusal(f"{result} was written by `heartmesh {job}`.", _REMEDY)
    count = len(frames) if isinstance(frames := report.get("frames"), list) else 1
    return job, [result / folder / _STATE for folder in frame_folders(count)]


def read_source(job: str, states: list[Path]) -> Source:
    source = _whole_heart(states) if job == "whole-heart" else _biventricle(states)
    if not np.isfinite(source.frames).all():
        raise Refusal(f"{states[0]} gives points that are not numbers.", "Run the job again.")
    return source


def _biventricle(paths: list[Path]) -> Source:
    states = [*map(read_ventricle_state, paths)]
    if len({(template_hash(state.template), state.is_mirrored) for state in states}) > 1:
        raise Refusal("The frames come from different runs.", "Run the job again.")
    return Source(states[0].template, [state.points for state in states], is_mirrored=states[0].is_mirrored)


def _whole_heart(paths: list[Path]) -> Source:
    # These import torch, which a biventricle's export does without.
    from heartmesh.wholeheart.state import read_state
    from heartmesh.wholeheart.template import load_template

    states = [*map(read_state, paths)]
    template = states[0].own_template or load_template()
    if {state.template_hash for state in states} != {template_hash(template)}:
        raise Refusal(f"{paths[0]} was made with a template that it does not hold.", "Run the whole-heart job again.")
    return Source(
        template, [state.deformation(template.points) + state.repairs for state in states], states[0].deformation
    )

"""The synthetic samples as nodes."""

from pathlib import Path

import slicer

from heartmesh.core.anatomy import LV, MYOCARDIUM, RV
from heartmesh.core.volume import Grid, Volume
from heartmesh.jobs.demo import SampleJob
from heartmesh.scene.nodes import Node, ijk_to_ras_of, whole_sequence
from heartmesh.scene.outputs import Folder
from heartmesh.scene.run import Plan, Planner
from heartmesh.scene.segmentations import Patch, fill_segmentation


def sample_planner(job: str) -> Planner:
    def plan(scratch: Path) -> Plan:
        sample = SampleJob(job, str(scratch))
        return Plan(sample, read=lambda _: sample.read(), deliver=_add_scan if job == "whole-heart" else _add_views)

    return plan


def _add_scan(volumes: dict[str, Volume]) -> Node:
    scan, name = volumes["ct"], slicer.mrmlScene.GenerateUniqueName("Synthetic CT")
    node = slicer.util.addVolumeFromArray(scan.array, ijk_to_ras_of(scan.affine), name)
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevel(800, 150)
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node


def _add_views(volumes: dict[str, Volume]) -> list[Node]:
    """A sequence of segmentations for each view."""
    folder, sequences = Folder("Synthetic cine"), []
    for name, volume in volumes.items():
        grid = Grid(volume.array.shape[1:], volume.affine)
        frames = [slicer.vtkMRMLSegmentationNode() for _ in volume.array]
        for frame, array in zip(frames, volume.array, strict=True):
            patch = Patch(array, tuple(slice(0, size) for size in grid.shape), grid)
            fill_segmentation(frame, patch, {1: LV, 2: MYOCARDIUM, 3: RV})
        sequences.append(whole_sequence(folder.add_frames("Segmentation", f"Synthetic {name}", frames)))
    return sequences

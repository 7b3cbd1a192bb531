"""One feature through Python or Slicer, in a process of its own. It prints each call's seconds for `speed.py`.

`python -m benchmarks.callers INTERFACE CALLS OUT OPTIONS WORD...`, with the options as JSON.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import heartmesh


def python_call(out, options, verb, *arguments):
    if verb == "batch":
        return lambda: heartmesh.mesh_batch(*arguments, out, **options)
    name = {"whole-heart": "mesh_whole_heart", "biventricle": "mesh_biventricle", "export": "export_result"}[verb]
    return lambda: getattr(heartmesh, name)(*arguments, out, **options)


def slicer_call(out, options, verb, *arguments):
    """From nodes in the scene to nodes in the scene."""
    from heartmesh.scene import record
    from support import host

    host.start()
    logics = {
        job: getattr(host.load_module(name), f"{name}Logic")()
        for job, name in (("whole-heart", "LinFloHeart"), ("biventricle", "BiVContourRecon"))
    }
    source = Path(arguments[-1])
    if verb == "train":
        return lambda: logics[arguments[0]].train(source, out, **options)
    if verb == "export":
        node = host.slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTextNode")
        node.SetText(record.pack(source))
        node.SetAttribute(record.JOB_ATTRIBUTE, job := json.loads((source / "report.json").read_bytes())["job"])
        return lambda: logics[job].export(node, out, **options)
    if verb == "whole-heart":
        source = host.load(source, "vtkMRMLLabelMapVolumeNode" if "labels" in options else "vtkMRMLScalarVolumeNode")
    elif images := sorted(source.glob("*.nii.gz")):
        source = [host.load(file, "vtkMRMLLabelMapVolumeNode") for file in images]
    return lambda: logics[verb].process(source, **options)


def main(interface, calls, out, options, *words):
    call = {"python": python_call, "slicer": slicer_call}[interface](out, json.loads(options), *words)
    for _ in range(int(calls)):
        shutil.rmtree(out, ignore_errors=True)
        started = time.perf_counter()
        call()
        print("seconds", time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

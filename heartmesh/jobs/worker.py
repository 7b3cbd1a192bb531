"""The worker process, which runs the jobs on its standard input one after another.

It answers in lines of ASCII JSON, each starting with `MARK`, since libraries print to the same stream. It leaves at
once when its input ends, which is how a cancel, or the death of its owner, reaches it through a launcher.
"""

import faulthandler
import json
import os
import queue
import shutil
import signal
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from heartmesh.core.errors import Refusal
from heartmesh.formats.folders import PUBLISHING, discard_staged
from heartmesh.jobs.failures import foreseen, last_line
from heartmesh.jobs.tuning import tune_process

MARK = "heartmesh-worker:"
Message = dict[str, Any]


def discard(claim: Message, pid: int) -> None:
    """Remove what a job that was cut short has left: its scratch folder, and anything half-written in its `out`."""
    if claim.get("scratch"):
        shutil.rmtree(claim["scratch"], ignore_errors=True)
    if claim.get("out"):
        discard_staged(Path(claim["out"]), pid)
        if claim["out_is_new"]:
            with suppress(OSError):
                Path(claim["out"]).rmdir()


def main(idle_seconds: float) -> None:
    tune_process()
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to the owner too, which decides
    requests: queue.Queue[Message] = queue.Queue()
    claim: Message = {}
    # On Windows, loading a library hangs while another thread waits on the standard input itself.
    source = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_listen, args=(source, requests, claim), daemon=True).start()
    _send(pid=os.getpid())
    while True:
        try:
            request = requests.get(timeout=idle_seconds)
        except queue.Empty:
            _leave({})
        if "preload" in request:
            with suppress(Exception):  # the job will meet the same error, and report it
                import_module(request["preload"])
        if "job" in request:
            _send(**_outcome(request))


def _listen(source: int, requests: queue.Queue[Message], claim: Message) -> None:
    try:
        for request in map(json.loads, os.fdopen(source, "rb")):
            claim.update(request)
            requests.put(request)
    finally:
        _leave(claim)


def _leave(claim: Message) -> NoReturn:
    with PUBLISHING:
        discard(claim, os.getpid())
        os._exit(0)


def _send(**message: object) -> None:
    with suppress(OSError):  # the owner has died, and `_listen` is about to tidy up
        print(f"\n{MARK}{json.dumps(message, default=str)}", flush=True)


def _outcome(request: Message) -> Message:
    try:
        os.chdir(request["directory"])
        module, name = request["job"]
        job = getattr(import_module(module), name)(**request["fields"])
        if not getattr(job, "NEEDS_TORCH", True):
            _send(device="CPU: this job needs no GPU")
        elif hasattr(job, "device"):
            from heartmesh.training.devices import explain_device

            _send(device=explain_device(job.device))
        result = job.run(lambda stage, fraction: _send(progress=[stage, fraction]))
        return {"done": result if isinstance(result, Path | int | str) else None}
    except Refusal as refusal:
        return {"refusal": [refusal.cause, refusal.remedy]}
    except Exception as error:
        ours = f"The worker failed ({last_line(error)}).", "If it fails again, report it with the traceback in the log."
        return {"failure": foreseen(error) or ours, "traceback": "" if foreseen(error) else traceback.format_exc()}

"""Running a job in another process, which keeps torch out of this one."""

import json
import os
import shutil
import subprocess
import sys
from collections import deque
from dataclasses import asdict
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.jobs.worker import MARK


def run_in_worker(job: Any, progress: Progress = silent) -> None:
    """Block until the job, a dataclass from `worker.JOBS`, has written its output folder."""
    paths = [str(Path(heartmesh.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    last_lines: deque[str] = deque(maxlen=5)
    outcome: dict[str, Any] = {}
    with subprocess.Popen(
        [shutil.which("PythonSlicer") or sys.executable, "-P", "-m", "heartmesh.jobs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        assert process.stdin and process.stdout
        print(
            json.dumps({"job": type(job).__name__, "fields": asdict(job)}, default=os.fspath),
            file=process.stdin,
            flush=True,
        )
        for line in filter(None, map(str.strip, process.stdout)):
            if not line.startswith(MARK):
                last_lines.append(line)
            elif "progress" in (outcome := json.loads(line.removeprefix(MARK))):
                progress(*outcome["progress"])
    if "refusal" in outcome:
        raise Refusal(*outcome["refusal"])
    if "done" not in outcome:
        raise Refusal(
            f"The worker process ended with code {process.returncode}: {' '.join(last_lines) or 'it said nothing'}.",
            "Check that torch and safetensors are installed for this Python, and that memory has not run out.",
        )

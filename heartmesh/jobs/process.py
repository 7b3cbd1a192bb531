"""Running jobs in another process, which keeps torch out of this one and stays warm between jobs."""

import json
import logging
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import heartmesh
from heartmesh.core.errors import Refusal
from heartmesh.jobs.failures import NO_MEMORY
from heartmesh.jobs.worker import MARK, Message, discard

IDLE_SECONDS = 300.0
_GRACE_SECONDS = 0.8
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")
# Slicer's launcher puts its own folders before those of PYTHONPATH, so ours come as arguments.
_START = "import sys; sys.path[:0] = sys.argv[2:]; from heartmesh.jobs.worker import main; main(float(sys.argv[1]))"


class Cancelled(Exception):
    """The job was stopped on request."""


def python() -> str:
    return ("slicer" in sys.modules and shutil.which("PythonSlicer")) or sys.executable


class Worker:
    """One worker process. In Slicer `python()` is only a launcher, so the real process reports its own `pid`."""

    _warm: ClassVar[dict[bool, deque["Worker"]]] = {False: deque(), True: deque()}
    """Those that use every core, and the single-threaded ones of a batch."""

    def __init__(self, packages: Sequence[Path] = (), *, is_single_threaded: bool = False) -> None:
        """`packages` are folders that the worker searches before its Python's own."""
        self.pid: int | None = None
        self._claim: Message = {}
        self._messages: queue.Queue[Message | None] = queue.Queue()
        self._last_lines: deque[str] = deque(maxlen=40)
        self._warm_until, self._is_single_threaded = 0.0, is_single_threaded
        self._launcher = subprocess.Popen(
            [python(), "-P", "-c", _START, str(IDLE_SECONDS), *packages, Path(heartmesh.__file__).parents[1]],
            env=os.environ | dict.fromkeys(_THREAD_COUNTS, "1") if is_single_threaded else None,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @classmethod
    def claimed(
        cls, scratch: Path | None = None, packages: Sequence[Path] = (), *, is_single_threaded: bool = False
    ) -> "Worker":
        """A warm worker or a new one, which will remove `scratch` if this process dies."""
        worker = None
        with suppress(IndexError):
            worker = cls._warm[is_single_threaded].pop()
        if worker is None or time.monotonic() > worker._warm_until or worker._launcher.poll() is not None:
            if worker is not None:
                worker.dismiss()
            worker = cls(packages, is_single_threaded=is_single_threaded)
        worker._send(scratch=scratch, out=None)
        return worker

    def release(self) -> None:
        """Keep this worker for the next job. Of those that use every core, one is enough."""
        if not self._is_single_threaded:
            self.dismiss_warm()
        self._warm_until = time.monotonic() + 0.9 * IDLE_SECONDS  # a job must not cross the worker's own leaving
        self._warm[self._is_single_threaded].append(self)

    @classmethod
    def dismiss_warm(cls, *, single_threaded: bool = False) -> None:
        with suppress(IndexError):
            while True:
                cls._warm[single_threaded].pop().dismiss()

    @property
    def is_usable(self) -> bool:
        return bool(self._launcher.stdin and not self._launcher.stdin.closed)

    def prepare_for(self, job: Any) -> None:
        """Start on the job's slowest import, while its input is still being written."""
        if hasattr(job, "device") and getattr(job, "NEEDS_TORCH", True):
            self._send(preload="torch")

    def run(self, job: Any, report: Callable[[Message], None], cancelled: threading.Event) -> Any:
        """Block until the job, a dataclass with `run(progress)`, has ended. Returns its result if that is a path or a
        number. `report` gets the messages `progress` and `device`.
        """
        out = Path(job.out).absolute() if getattr(job, "out", None) else None
        self._send(
            job=[type(job).__module__, type(job).__name__],
            fields=asdict(job),
            directory=Path.cwd(),
            out=out,
            out_is_new=bool(out and not out.exists()),
        )
        while not cancelled.is_set():
            try:
                message = self._messages.get(timeout=0.02)
            except queue.Empty:
                continue
            if message is None or "failure" in message:  # a process that has failed is not trusted again
                self.stop()
                if details := message["traceback"] if message else "\n".join(self._last_lines):
                    logging.getLogger("heartmesh").error(details)
                raise Refusal(*(message["failure"] if message else self._death()))
            if "done" in message or "refusal" in message:
                self._send(out=None)
                if "refusal" in message:
                    raise Refusal(*message["refusal"])
                return message["done"]
            report(message)
        self.stop()
        raise Cancelled

    def dismiss(self) -> None:
        """Ask the worker to leave."""
        with suppress(OSError):
            assert self._launcher.stdin
            self._launcher.stdin.close()

    def stop(self) -> None:
        """End the real process and its launcher, within about a second, and remove what the job has left."""
        self.dismiss()
        self._reader.join(_GRACE_SECONDS)
        if self._reader.is_alive():
            if self.pid is not None:
                with suppress(OSError):
                    os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self._reader.join(_GRACE_SECONDS / 2)
            self._launcher.kill()
        self._launcher.wait()
        discard(self._claim, self.pid or 0)

    def _send(self, **request: object) -> None:
        text = json.dumps(request, default=os.fspath)
        self._claim |= json.loads(text)
        with suppress(OSError):  # a dead worker is noticed when its output ends
            print(text, file=self._launcher.stdin, flush=True)

    def _read(self) -> None:
        assert self._launcher.stdout
        with self._launcher.stdout as lines:
            for line in filter(None, map(str.strip, lines)):
                if not line.startswith(MARK):
                    self._last_lines.append(line)
                elif "pid" in (message := json.loads(line.removeprefix(MARK))):
                    self.pid = message["pid"]
                else:
                    self._messages.put(message)
        self._messages.put(None)
        self._launcher.wait()

    def _death(self) -> tuple[str, str]:
        code, lines = self._launcher.returncode, list(self._last_lines)
        if fatal := next((line for line in lines if "fatal" in line.lower()), None):
            return f"The worker crashed ({fatal}).", "Try again, on the CPU if this was on a GPU."
        if self.pid is None:
            said = lines[-1] if lines else f"code {code}"
            return f"The worker could not start ({said}).", "Check that this Python is version 3.11 or later."
        return (
            f"The worker was killed (code {code}), most likely because memory ran out.",
            f"{NO_MEMORY} Then try again.",
        )

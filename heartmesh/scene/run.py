"""One job's way from the scene, through the worker, and back."""

import queue
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heartmesh.core.progress import Progress, silent
from heartmesh.jobs.process import Cancelled, Worker
from heartmesh.jobs.worker import Message


@dataclass(frozen=True)
class Plan:
    """`write` and `read` run in a thread, before and after the job, and must not touch the scene.

    `read` is given the job's result, and `deliver`, in the main thread, is given what `read` returns.
    """

    job: Any
    write: Callable[[], object] = lambda: None
    read: Callable[[Any], Any] = lambda result: result
    deliver: Callable[[Any], Any] = lambda loaded: loaded


Planner = Callable[[Path], Plan]
"""Takes what a job needs from the scene, in the main thread. It is given a scratch folder."""


class Run:
    """A job under way. The scene changes only in `result`, so a run that fails or is cancelled leaves it as it was."""

    def __init__(self, planner: Planner, packages: Sequence[Path]) -> None:
        self.device = ""
        self._cancelled = threading.Event()
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._loaded: Any = None
        self._error: Exception | None = None
        self._scratch = Path(tempfile.mkdtemp(prefix="heartmesh-"))
        self.worker = Worker.claimed(self._scratch, packages)
        try:
            self._plan = planner(self._scratch)
        except BaseException:
            self._tidy()
            raise
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def poll(self, seconds: float, progress: Progress = silent) -> bool:
        """Whether the run has ended. It waits for `seconds`, since Slicer's Python threads run only meanwhile."""
        self._thread.join(seconds)
        has_ended = not self._thread.is_alive()
        while not self._messages.empty():
            message = self._messages.get()
            self.device = message.get("device", self.device)
            if "progress" in message:
                progress(*message["progress"])
        return has_ended

    def cancel(self) -> None:
        self._cancelled.set()

    def result(self, progress: Progress = silent) -> Any:
        """Block until the end, and deliver. Raises the job's `Refusal`, or `Cancelled`."""
        try:
            while not self.poll(0.05, progress):
                pass
        except BaseException:
            self.stop()
            raise
        if self._cancelled.is_set():
            raise Cancelled
        if self._error is not None:
            raise self._error
        return self._plan.deliver(self._loaded)

    def stop(self) -> None:
        """Cancel, and wait until the process and its files have gone."""
        self.cancel()
        self._thread.join()

    def _work(self) -> None:
        try:
            self.worker.prepare_for(self._plan.job)
            self._plan.write()
            self._loaded = self._plan.read(self.worker.run(self._plan.job, self._messages.put, self._cancelled))
        except Exception as error:
            self._error = error
        finally:
            self._tidy()

    def _tidy(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        if self.worker.is_usable:
            self.worker.release()

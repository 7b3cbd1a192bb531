"""Jobs that misbehave in the worker."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

from heartmesh.formats.folders import staged


@dataclass
class FailingJob:
    how: str

    def run(self, progress):
        if self.how == "memory":
            bytearray(2**60)
        if self.how == "crash":
            ctypes.string_at(0)
        return os.getpid()


@dataclass
class StuckJob:
    """It holds Python's lock, so the worker cannot notice that it should leave."""

    out: str

    def run(self, progress):
        with staged(Path(self.out), {}) as folder:
            (folder / "half").touch()
            progress(str(os.getpid()), 0)
            ctypes.PyDLL(None).sleep(60)

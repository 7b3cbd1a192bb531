"""Loading a file once for all the jobs of a process."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

Loaded = TypeVar("Loaded")


def kept(load: Callable[[Path], Loaded]) -> Callable[[Path], Loaded]:
    """`load`, with its last two results remembered until their files change. Callers must not alter them."""
    remembered = lru_cache(maxsize=2)(lambda path, changed: load(path))
    return lambda path: remembered(path.resolve(), path.stat().st_mtime_ns if path.exists() else 0)

"""Recipe files, which are TOML."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from heartmesh.core.errors import Refusal

Recipe = TypeVar("Recipe")


def read_recipe(path: Path, build: Callable[[dict[str, Any]], Recipe]) -> Recipe:
    try:
        return build(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise Refusal(f"The recipe {path} cannot be used: {error}.", "Start from a recipe in Resources.") from error

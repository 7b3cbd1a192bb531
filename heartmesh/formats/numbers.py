"""Tables of numbers as plain text."""

from pathlib import Path

from heartmesh.core.volume import Array


def lines(table: Array, row_format: str) -> str:
    """One line a row. It is several times quicker than `np.savetxt`."""
    return (row_format + "\n") * len(table) % tuple(table.ravel().tolist())


def write_text(path: Path, *pieces: str) -> None:
    """With the line ends that solvers expect, on every platform."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(pieces), encoding="ascii", newline="\n")

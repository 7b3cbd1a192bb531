"""What to tell a user of an error that is not a refusal."""

import traceback

NO_MEMORY = "Close other programs, or crop the input to the heart. On a GPU, choose the CPU."


def foreseen(error: BaseException) -> tuple[str, str] | None:
    """The cause and the remedy of a fault in the machine. None for a fault of ours."""
    text = last_line(error)
    if isinstance(error, MemoryError) or any(words in text for words in ("out of memory", "allocate memory")):
        return f"It ran out of memory ({text}).", NO_MEMORY
    if isinstance(error, ImportError):
        return f"It could not load a package ({text}).", "Install it again; for torch in Slicer, use PyTorch Utils."
    if isinstance(error, OSError):
        return f"{error}.", "Check the path, its permissions and the free disk space."
    return None


def last_line(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip().partition("\n")[0]

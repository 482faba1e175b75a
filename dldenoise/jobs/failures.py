"""Turn an exception into the one line that a user sees."""

from pathlib import Path

from dldenoise.errors import DldenoiseError


def describe_failure(error: BaseException, about: Path | None = None) -> str:
    """With `about`, the line is sure to name that file."""
    if isinstance(error, DldenoiseError):
        line = str(error)
    elif isinstance(error, OSError) and error.strerror:
        line = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        line = "there is not enough memory"
    else:
        line = f"unexpected {type(error).__name__}: {' '.join(str(error).split())}"
    return line if about is None or str(about) in line else f"{about}: {line}"

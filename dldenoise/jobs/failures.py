"""Turn an exception into the one line that a user sees."""

from dldenoise.errors import DldenoiseError


def describe_failure(error: Exception) -> str:
    if isinstance(error, DldenoiseError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return f"unexpected {type(error).__name__}: {' '.join(str(error).split())}"

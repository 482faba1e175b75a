"""Turn whatever a decoder raises or logs into one of the package's own errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from dldenoise.errors import DldenoiseError, InputError

_ELSEWHERE = "OME series is missing"  # said of planes that lie in the other files of a set
_complaints: ContextVar[list[logging.LogRecord] | None] = ContextVar("complaints", default=None)


def _divert(record: logging.LogRecord) -> bool:
    """Keep what is logged during our own reads, and let any other caller's messages through."""
    complaints = _complaints.get()
    if complaints is not None:
        complaints.append(record)
    return complaints is None


for _library in ("tifffile", "imagecodecs", "netpbmfile"):
    logging.getLogger(_library).addFilter(_divert)


def one_line(error: object) -> str:
    return getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Raise an InputError that names the file if reading it fails in any way."""
    complaints: list[logging.LogRecord] = []
    token = _complaints.set(complaints)
    try:
        yield
        # tifffile pads or drops what a truncated file lacks, and only logs that it did.
        for record in complaints:
            if record.levelno >= logging.ERROR and _ELSEWHERE not in record.getMessage():
                raise ValueError(record.getMessage())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (DldenoiseError, MemoryError):
        raise
    except Exception as error:  # decoders raise anything at all on damaged input
        cause = "cannot be read" if getattr(error, "errno", None) else "damaged or unsupported"
        raise InputError(f"{path}: {cause}: {one_line(error)}") from error
    finally:
        _complaints.reset(token)

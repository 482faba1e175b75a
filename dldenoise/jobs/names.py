"""How outputs are named, and how a name leads back to its picture's."""

import re
from pathlib import Path

_MARK = ".denoised"
_NOISY_ENDING = ".noisy.tif"
# Readers recognise OME and compressed files by both parts of the extension, so they stay together.
_EXTENSION = re.compile(r"(?<=.)(\.ome)?\.[^.]+(\.gz|\.fz)?$", re.IGNORECASE)


def output_name(path: Path) -> str:
    stem, extension = _split(path)
    return f"{stem}{_MARK}{extension}"


def noisy_path(output: Path) -> Path:
    """Where `--add-noise` saves the noisy picture."""
    return output.with_name(f"{_split(output)[0].removesuffix(_MARK)}{_MARK}{_NOISY_ENDING}")


def is_output(path: Path) -> bool:
    return f"{_MARK}." in path.name.lower()


def is_saved_noise(path: Path) -> bool:
    return path.name.lower().endswith(_MARK + _NOISY_ENDING)


def subject(path: Path) -> Path:
    """`path` without its extension or `.denoised`: what an input, output and reference share."""
    return path.parent / _split(path)[0].replace(_MARK, "")


def _split(path: Path) -> tuple[str, str]:
    match = _EXTENSION.search(path.name)
    return (path.name[: match.start()], match.group()) if match else (path.name, "")

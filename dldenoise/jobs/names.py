"""The names that go with an output, and how a name leads back to its picture's."""

from pathlib import Path

from dldenoise.files.formats import OUTPUT_MARK, split_name

_NOISY_ENDING = f"{OUTPUT_MARK}.noisy.tif"


def noisy_path(output: Path) -> Path:
    """Where `--add-noise` saves the noisy picture."""
    return output.with_name(split_name(output)[0].removesuffix(OUTPUT_MARK) + _NOISY_ENDING)


def is_output(path: Path) -> bool:
    return f"{OUTPUT_MARK}." in f"{path.name.lower()}."


def is_saved_noise(path: Path) -> bool:
    return path.name.lower().endswith(_NOISY_ENDING)


def subject(path: Path) -> Path:
    """`path` without its extension or `.denoised`: what an input, output and reference share."""
    return path.parent / split_name(path)[0].replace(OUTPUT_MARK, "")

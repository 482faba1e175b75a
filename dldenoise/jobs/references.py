"""Find each image's clean reference."""

import os
from collections import defaultdict
from pathlib import Path

from dldenoise.errors import InputError
from dldenoise.jobs.inputs import Input, find_inputs, is_folder
from dldenoise.jobs.names import is_output, is_saved_noise, subject


class References:
    """One file for every image, or a folder matched by relative path and stem."""

    def __init__(self, path: Path) -> None:
        if not os.path.lexists(path):
            raise InputError(f"{path}: no such file or folder")
        self.path = path
        self._by_subject: dict[Path, list[Path]] | None = None
        if is_folder(path):
            self._by_subject = defaultdict(list)
            for item in find_inputs([path], with_outputs=True):
                if not item.problem and not is_saved_noise(item.path):
                    self._by_subject[subject(item.relative)].append(item.path)

    def match(self, image: Input) -> Path:
        if self._by_subject is None:
            return self.path
        # A shell's glob hands over whole paths, whose last folders may be the relative path.
        whole = subject(image.path).parts
        for name in [subject(image.relative), *(Path(*whole[n:]) for n in range(len(whole)))]:
            if found := self._by_subject.get(name):
                return _choose(image.path, found)
        raise InputError(
            f"{image.path}: no reference named {subject(image.relative)}.* in {self.path}"
        )


def _choose(image: Path, found: list[Path]) -> Path:
    found = [path for path in found if not is_output(path)] or found
    found = [path for path in found if path.suffix.lower() == image.suffix.lower()] or found
    if len(found) > 1:
        raise InputError(f"{image}: its reference could be {found[0]} or {found[1]}")
    return found[0]

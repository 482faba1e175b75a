"""Give each input its own output, and make sure that no output lands on anything that is read."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dldenoise.errors import InputError, OptionError, OutputError
from dldenoise.files.atomic import check_writable
from dldenoise.files.formats import output_name
from dldenoise.jobs.inputs import Input, is_folder, place
from dldenoise.jobs.names import noisy_path
from dldenoise.jobs.references import References
from dldenoise.jobs.request import Job, Request


def make_jobs(
    inputs: Sequence[Input],
    request: Request,
    *,
    output: Path | None = None,
    out_dir: Path | None = None,
    reference: Path | None = None,
    dictionary: Path | None = None,
    skip_existing: bool = False,
) -> list[Job]:
    """A job for each input. One that must not run carries its `problem`."""
    _check_usage(request, output, out_dir, reference)
    inputs = _without_outputs(inputs, request, output, out_dir)
    _check_single(len(inputs), request, output)
    if request.mask and not os.path.lexists(request.mask):
        raise InputError(f"{request.mask}: no such file or folder")
    references = References(reference) if reference else None
    jobs = [
        _make_job(item, path, references)
        for item, path in zip(inputs, _output_paths(inputs, request, output, out_dir), strict=True)
    ]
    guard = _Guard(
        {
            "a reference": [job.reference for job in jobs],
            "an input": [job.input for job in jobs],
            "the mask": [request.mask],
            "the dictionary": [dictionary],
        }
    )
    return [guard.admit(job, request, skip_existing) for job in jobs]


def check_output(path: Path, read: Iterable[Path | None]) -> None:
    """Refuse, before the work, a single output that cannot be written or would replace an input."""
    if objection := _Guard({"an input": read}).objection(path):
        raise OutputError(f"will not write {path}: {objection}")
    check_writable(path)


def written_paths(output: Path, request: Request) -> list[Path]:
    """Everything that a job with this output writes."""
    noisy = noisy_path(output) if request.add_noise else None
    return [path for path in (output, noisy, request.figure, request.save_dictionary) if path]


def _check_usage(
    request: Request, output: Path | None, out_dir: Path | None, reference: Path | None
) -> None:
    if output and out_dir:
        raise OptionError("-o and --out-dir cannot go together")
    if output and is_folder(output):
        raise OptionError(f"-o names a file, but {output} is a folder: use --out-dir")
    if reference and request.add_noise:
        raise OptionError("with --add-noise the input is the reference, so leave --reference out")


def _check_single(count: int, request: Request, output: Path | None) -> None:
    for path, name, advice in [
        (output, "-o", "use --out-dir"),
        (request.figure, "--figure", "run them one at a time"),
        (request.save_dictionary, "--save-dictionary", "`dldenoise train` learns from many"),
    ]:
        if path and count > 1:
            raise OptionError(f"{name} takes one input, not {count}: {advice}")


def _without_outputs(
    inputs: Sequence[Input], request: Request, output: Path | None, out_dir: Path | None
) -> Sequence[Input]:
    """Drop what another input will write, as when `run *.png` is typed a second time."""
    if output:
        return inputs
    written = {
        place(path)
        for item, own in zip(inputs, _output_paths(inputs, request, None, out_dir), strict=True)
        if not item.problem
        for path in ([own, noisy_path(own)] if request.add_noise else [own])
    }
    return [item for item in inputs if place(item.path) not in written]


def _output_paths(
    inputs: Sequence[Input], request: Request, output: Path | None, out_dir: Path | None
) -> list[Path]:
    if output:
        return [output for _ in inputs]
    folders = [item.path.parent for item in inputs]
    if out_dir:
        names = [str(item.relative).casefold() for item in inputs if not item.problem]
        relative = [item.relative.parent for item in inputs]
        if len(set(names)) < len(names):
            # a/x.png and b/x.png would meet, so mirror the folders that tell them apart.
            whole = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100
            root = os.path.commonpath(whole)
            relative = [folder.relative_to(root) for folder in whole]
        folders = [out_dir / folder for folder in relative]
    pairs = zip(folders, inputs, strict=True)
    return [folder / output_name(item.path, request.chosen_dtype) for folder, item in pairs]


def _make_job(item: Input, output: Path, references: References | None) -> Job:
    if item.problem:
        return Job(item.path, problem=item.problem)
    try:
        return Job(item.path, output, references.match(item) if references else None)
    except InputError as error:
        return Job(item.path, problem=str(error))


class _Guard:
    """Knows what is read and what is already to be written, by whatever path or link."""

    def __init__(self, read: dict[str, Iterable[Path | None]]) -> None:
        self._read: dict[object, str] = {}
        self._holding: dict[object, str] = {}
        self._claimed: dict[Path, Path] = {}
        folders: set[Path] = set()
        for role, paths in read.items():
            for path in filter(None, paths):
                self._read[_identity(path)] = role
                # Zarr images are folders: one that is replaced must not hold something we read.
                for folder in set(_real(path).parents) - folders:
                    self._holding[_identity(folder)] = role
                    folders.add(folder)

    def admit(self, job: Job, request: Request, skip_existing: bool) -> Job:
        if job.output is None:
            return job
        for path in written_paths(job.output, request):
            if objection := self.objection(path):
                return Job(job.input, problem=f"{job.input}: will not write {path}: {objection}")
            self._claimed[place(path)] = job.input
        return replace(job, skipped=skip_existing and os.path.exists(job.output))  # noqa: PTH110

    def objection(self, path: Path) -> str | None:
        if role := self._read.get(_identity(path)):
            return f"it is {role}"
        if role := self._holding.get(_identity(path)):
            return f"it holds {role}"
        for folder in _real(path).parents:
            if role := self._read.get(_identity(folder)):
                return f"it is inside {role}"
        if owner := self._claimed.get(place(path)):
            return f"it is already an output for {owner}"
        return None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return _real(path)
    return status.st_dev, status.st_ino

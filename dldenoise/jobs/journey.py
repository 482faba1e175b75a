"""One file's journey: check its destination, plan, denoise, write, score."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from dldenoise.denoising.planning import Part
from dldenoise.files.converting import choose_target, convert
from dldenoise.files.picture import Picture
from dldenoise.files.writing import Sink, check_destination, open_output
from dldenoise.jobs import byproducts, experiments
from dldenoise.jobs.failures import describe_failure
from dldenoise.jobs.memory import Budget
from dldenoise.jobs.metrics import Mean, decibels
from dldenoise.jobs.names import noisy_path
from dldenoise.jobs.outcome import Outcome, Result, Scores, overall_sigma
from dldenoise.jobs.progress import Progress, scaled
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.retyping import check_dtype, rounding_notes
from dldenoise.jobs.scoring import Score, find_peak, has_eight_bits, match_truths, score, span
from dldenoise.jobs.subjects import Opened
from dldenoise.jobs.tiles import Runner, Tally, TileWork, stage_scores
from dldenoise.jobs.views import describe_size, read_companion


def attempt(job: Job, work: Callable[[Job], Result]) -> Outcome:
    """Whatever goes wrong with one file becomes its outcome, so that the others go on."""
    if not job.is_due:
        return Outcome(job, error=job.problem)
    try:
        return Outcome(job, work(job))
    except CancelledError:
        raise
    except Exception as error:
        return Outcome(job, error=describe_failure(error, job.input))


def denoise_file(
    job: Job, request: Request, opened: Opened, runner: Runner, progress: Progress
) -> Result:
    assert job.output
    start, picture = time.perf_counter() - opened.seconds, opened.picture
    notes = [*opened.notes, *check_destination(picture, job.output, request.dtype)]
    byproducts.check(job, request, opened)
    own_sigma = _sigma_of_clean_file(request, opened)
    copied = 0 if own_sigma is None else experiments.copy_samples(opened.main_subject)
    copy_share = copied / (opened.samples + copied or 1)
    with scaled(progress, 1 - copy_share) as advance:
        parts, tallies, crops = _write_outputs(job, request, opened, runner, advance)

    first, removed = picture.series[0], sum((tally.removed for tally in tallies), Mean())
    result = Result(
        shape=first.shape,
        axes=first.axes,
        dtype=first.dtype.name if request.dtype == "same" or first.is_copied else request.dtype,
        size=describe_size(first),
        noise=[part.noise for part in parts],
        removed=math.sqrt(removed.value) if removed.count else 0.0,
        scores=Scores(),
        notes=notes,
    )
    if not opened.subjects:
        return replace(result, seconds=time.perf_counter() - start)
    own_range = span(tally.result_range for tally in tallies)
    notes += rounding_notes(result, own_range) if not first.scaling else []
    if opened.reference:
        written = _score_output(job, request, picture, opened.reference)
        result = replace(result, scores=stage_scores(tallies, written))
    elif own_sigma is None:
        result = replace(result, scores=_implied_scores(request, picture, result, own_range))
    else:
        with scaled(progress, copy_share) as advance:
            peak = request.peak or find_peak(picture, picture)
            copy = experiments.score_test_copy(opened.main_subject, request, peak, advance)
        result = replace(result, test_copy=copy, measured_sigma=own_sigma)
    notes += byproducts.save(job, request, opened, parts, crops, result)
    return replace(result, notes=notes, seconds=time.perf_counter() - start)


def _sigma_of_clean_file(request: Request, opened: Opened) -> float | None:
    """The file's own noise, if that is under half of `--sigma` and there is no reference."""
    sigma = request.settings.sigma
    if not sigma or opened.reference or not opened.subjects:
        return None
    own = experiments.own_sigma(opened.main_subject, request.settings)
    return own if sigma > 2 * own else None


def _write_outputs(
    job: Job, request: Request, opened: Opened, runner: Runner, progress: Progress
) -> tuple[list[Part], list[Tally], byproducts.Crops | None]:
    """What it returns is small, so that the result has left memory when scoring reads it back."""
    budget = Budget(job, request, opened, runner)
    if budget.is_hopeless:  # Plans are still needed to name the least that works, but not atoms.
        request = replace(request, settings=replace(request.settings, iterations=0))
    with ExitStack() as outputs:
        works = _plan_works(job, request, opened, runner, outputs)
        most_at_once = budget.tiles_at_once([work.plan for work in works])
        tallies: list[Tally] = []
        for work in works:
            subject = opened.subjects[work.series]
            with scaled(progress, subject.samples / opened.samples) as advance:
                tallies += runner.run(work, subject, most_at_once, advance)
        crops = byproducts.figure_crops(opened, works[0]) if request.figure else None
    return [part for work in works for part in work.plan.parts], tallies, crops


def _plan_works(
    job: Job, request: Request, opened: Opened, runner: Runner, outputs: ExitStack
) -> list[TileWork]:
    """Plan each series. The outputs are written when `outputs` closes without an error."""
    assert job.output
    picture = opened.picture
    output = partial(open_output, picture, shared=runner.is_remote, assemble=runner.assemble)
    noisy: Sequence[Sink | None] = [None] * len(picture.series)
    if request.add_noise:
        noisy = outputs.enter_context(output(noisy_path(job.output), "float32"))
    sinks = outputs.enter_context(output(job.output, request.dtype))
    works = []
    for index, subject in opened.subjects.items():
        sink, source = sinks[index], noisy[index]
        assert sink is not None
        if source is not None:
            experiments.add_noise(subject.pixels, source, request.settings, index)
            subject = replace(subject, pixels=source, value_range=None)
        plan = subject.plan(request.settings)
        if request.chosen_dtype:
            sigma = max(part.noise.sigma for part in plan.parts)
            check_dtype(opened.subjects[index], request.chosen_dtype, sigma, job.output)
        works.append(TileWork(index, plan, sink, source))
    return works


def _score_output(job: Job, request: Request, picture: Picture, reference: Picture) -> Score:
    """Score the file as it was written, with whatever its format rounded, turned or compressed."""
    assert job.output
    peak = request.peak or find_peak(picture, reference)
    target = choose_target(picture, job.output, request.dtype)
    if target.is_conversion:
        reference = convert(replace(picture, series=reference.series), target)
    written = read_companion(job.output, picture, request.axes)
    if target.format.pages == "stack":  # A plain array cannot say which samples are alpha.
        own = picture.series[0]
        array = replace(written.series[0], alpha=own.alpha, alpha_axis=own.alpha_axis)
        written = replace(written, series=[array]) if own.alpha else written
    return score(written.series, match_truths(written, reference, repeat=True), peak)


def _implied_scores(request: Request, picture: Picture, result: Result, own_range: float) -> Scores:
    """The result's range stands in for the reference's."""
    peak = request.peak or (255.0 if has_eight_bits(picture) else own_range)
    sigma = overall_sigma(result.noise)
    return Scores(psnr_noisy=decibels(peak, sigma * sigma), peak=peak)

"""`dldenoise run` on many files, and in scripts."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import pytest

from benchmarks.common import DLDENOISE
from dldenoise.files import png
from dldenoise.jobs import batch, journey, processes, tiles

QUICK = "--sigma 20 --quality fast"


@pytest.fixture
def folder(noisy, clean, save_png):
    for index, name in enumerate(["a.png", "deep/b.PNG", "deep/фото 1.png"]):
        save_png(f"in/{name}", noisy[index * 10 :][:40])
        save_png(f"truth/{Path(name).with_suffix('.png')}", clean[index * 10 :][:40])
    Path("in/notes.txt").write_text("not a picture")
    Path("in/._a.png").write_text("not a picture")


def outputs(ran):
    return [record["output"] for record in ran.records]


def test_a_folder_is_mirrored_scored_and_summed_up(shell, folder):
    ran = shell(f"run in -d out --reference truth {QUICK} --json")
    assert ran.status == 0
    assert outputs(ran) == [
        "out/a.denoised.png",
        "out/deep/b.denoised.PNG",
        "out/deep/фото 1.denoised.png",
    ]
    psnrs = [record["psnr"] for record in ran.records]
    assert min(psnrs) > 25
    assert f"3 denoised, 0 skipped, 0 failed. Mean PSNR {np.mean(psnrs):.2f} dB" in ran.err
    assert [record["psnr"] for record in shell("score out truth --json").records] == psnrs


def test_a_file_is_the_same_alone_and_in_a_batch_on_any_threads(shell, folder):
    shell("run in -d many --threads 3")
    shell("run in/deep/b.PNG -d one --threads 1")
    assert Path("many/deep/b.denoised.PNG").read_bytes() == Path("one/b.denoised.PNG").read_bytes()


def test_large_and_small_files_share_the_threads(shell, folder, noisy, save_png, monkeypatch):
    save_png("in/big.png", noisy)
    monkeypatch.setattr(batch, "_SAMPLES_A_THREAD", noisy.size // 2)
    threads, denoise_file = {}, batch.denoise_file

    def spy(job, *arguments):
        threads[job.input.name] = batch.thread_count()
        return denoise_file(job, *arguments)

    monkeypatch.setattr(batch, "denoise_file", spy)
    assert shell(f"run in {QUICK} --threads 2").status == 0
    assert (threads["a.png"], threads["big.png"], len(threads)) == (1, 2, 4)


@pytest.fixture
def long_batch(noisy, save_png, monkeypatch):
    """Gives the processes that are started. The calling thread waits until one has had a file."""

    def start():
        started.append(own_start())
        return started[-1]

    def wait_then_denoise(*arguments):
        while not started:
            time.sleep(0.01)
        return journey.denoise_file(*arguments)

    for index in range(6):
        save_png(f"in/{index}.png", np.roll(noisy, index, 0))
    started, own_start = [], processes._start
    monkeypatch.setattr(processes, "_start", start)
    monkeypatch.setattr(batch, "denoise_file", wait_then_denoise)
    monkeypatch.setattr(batch, "_LONG_BATCH", 6)
    return started


def test_other_processes_give_the_same_files_and_end_with_the_batch(shell, long_batch, listing):
    shared, files = shell("run in --threads 2 --json").records, listing()
    assert [process.returncode for process in long_batch] == [0]
    alone = shell("run in --threads 1 --json").records
    assert listing() == files
    assert [each | {"seconds": 0} for each in shared] == [each | {"seconds": 0} for each in alone]


def test_a_process_that_dies_costs_one_file(shell, long_batch, monkeypatch):
    def start_and_kill_the_first():
        process = start()
        if len(long_batch) == 1:
            process.kill()
        return process

    start = processes._start
    monkeypatch.setattr(processes, "_start", start_and_kill_the_first)
    ran = shell(f"run in {QUICK} --threads 2 --json --quiet")
    assert sorted(record["status"] for record in ran.records) == ["error"] + ["ok"] * 5
    assert "died" in ran.complaint


def test_one_bad_file_is_reported_and_the_rest_go_on(shell, folder):
    Path("in/broken.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    ran = shell(f"run in absent.png {QUICK} --json --quiet")
    assert ran.status == 1
    assert [record["status"] for record in ran.records] == ["ok", "error", "ok", "ok", "error"]
    assert len({tuple(record) for record in ran.records}) == 1
    assert [line.split(": ")[1] for line in ran.err.splitlines()] == ["in/broken.png", "absent.png"]
    assert not Path("in/broken.denoised.png").exists()


def test_earlier_outputs_are_not_inputs_and_can_be_skipped(shell, folder):
    first = outputs(shell(f"run in {QUICK} --json"))
    Path(first[0]).write_text("earlier")
    Path(first[1]).unlink()
    ran = shell(f"run in {QUICK} --skip-existing --json")
    assert [record["status"] for record in ran.records] == ["skipped", "ok", "skipped"]
    assert Path(first[0]).read_text() == "earlier"
    assert outputs(shell(f"run 'in/**/*.[pP]*' {QUICK} --json")) == first
    assert outputs(shell(f"run in/a.denoised.png in/a.png ./in/a.png {QUICK} --json")) == first[:1]
    assert Path(first[0]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("inputs", ["a/x.png b/x.png", "a b"])
def test_equal_names_never_land_on_one_output(shell, noisy, save_png, inputs):
    save_png("a/x.png", noisy)
    save_png("b/x.png", noisy.T)
    ran = shell(f"run {inputs} -d out {QUICK} --json")
    assert outputs(ran) == ["out/a/x.denoised.png", "out/b/x.denoised.png"]


@pytest.mark.parametrize(
    "options",
    [
        "-o noisy.png",
        "-o here/noisy.png",
        "-o soft.png",
        "-o hard.png",
        "-o clean.png --reference clean.png",
        "-o clean.png --mask clean.png",
        "--figure noisy.png",
        "--save-dictionary noisy.png",
        "-o out.png --figure out.png",
    ],
)
def test_nothing_that_is_read_is_written_over(shell, noisy, listing, options):
    Path("here").symlink_to(".")
    Path("soft.png").symlink_to("noisy.png")
    Path("hard.png").hardlink_to("noisy.png")
    before = listing()
    ran = shell(f"run noisy.png {options}")
    assert ran.status == 1
    assert "will not write" in ran.complaint
    assert listing() == before


def test_an_unwritable_destination_is_found_before_the_work(shell, noisy, monkeypatch):
    monkeypatch.setattr(journey, "_write_outputs", lambda *_: pytest.fail("it began"))
    assert "cannot write" in shell("run noisy.png -d clean.png/out").complaint


def test_outputs_have_ordinary_permissions(shell, noisy):
    shell(f"run noisy.png {QUICK}")
    assert Path("noisy.denoised.png").stat().st_mode == Path("noisy.png").stat().st_mode


def test_a_full_disk_leaves_the_earlier_outputs_whole(shell, noisy, listing, monkeypatch):
    def fill(path, *_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    shell(f"run noisy.png {QUICK} --add-noise")
    before = listing()
    monkeypatch.setattr(png, "write", fill)
    assert "No space" in shell(f"run noisy.png {QUICK} --add-noise --seed 1").complaint
    assert listing() == before


def test_ctrl_c_leaves_nothing_behind(shell, folder, listing, monkeypatch):
    def interrupt(*_, **__):
        is_main = threading.current_thread() is threading.main_thread()
        raise KeyboardInterrupt if is_main else CancelledError  # as the other threads hear of it

    before = listing()
    monkeypatch.setattr(tiles, "denoise_tile", interrupt)
    assert shell(f"run in {QUICK} --threads 2").status == 130
    assert listing() == before
    assert not list(Path().rglob(".dldenoise*"))


# A writer that, like a codec, does not come back to Python when a signal arrives.
STUCK = """
import hashlib, dldenoise.cli, dldenoise.files.png

def write(path, *_):
    path.write_bytes(b"half")
    print("writing", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

dldenoise.files.png.write = write
dldenoise.cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_even_a_busy_codec(shell, noisy, listing, child_environment, number):
    shell(f"run noisy.png {QUICK}")
    before = listing()
    command = [sys.executable, "-c", STUCK, "run", "noisy.png", *QUICK.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=child_environment, **pipes) as process:
        try:
            assert process.stdout.readline() == "writing\n"
            time.sleep(0.05)
            process.send_signal(number)
            assert process.wait(20) == 130
        finally:
            process.kill()
        assert process.stderr.read().endswith("dldenoise: interrupted\n")
    assert listing() == before


def test_a_closed_pipe_ends_quietly(shell, folder, child_environment):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*DLDENOISE, "run", "in", *QUICK.split(), "--json", "--quiet"]
    ran = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=child_environment)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


def test_names_cannot_drive_the_terminal(shell, noisy, save_png):
    name = "a\x1b[2J\n\udcff.png"
    save_png(f"in/{name}", noisy)
    assert "in/a\\x1b[2J\\n\\udcff.png ->" in shell(f"run in {QUICK}").out
    assert shell(f"run in {QUICK} --json").record["input"] == f"in/{name}"


def test_the_shell_completes_options(shell, monkeypatch, capsys):
    monkeypatch.setenv("_DLDENOISE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "dldenoise run --quality b")
    monkeypatch.setenv("COMP_CWORD", "3")
    with pytest.raises(SystemExit):
        shell("")
    assert capsys.readouterr().out.split() == ["plain,balanced", "plain,best"]

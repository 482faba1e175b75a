"""`dldenoise run` with tiles, `--memory` and `--scheduler`."""

import re
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import dldenoise
from benchmarks.common import DLDENOISE, add_noise, psnr, run_command
from dldenoise.files import lazy, reading, writing

QUICK = "--sigma 20 --no-refine --iterations 2"


@pytest.fixture
def strip(shell, camera):
    """A picture of eight tiles, in strip.npy; its reference is in truth.npy."""
    clean = np.tile(camera[150:174], 16)
    np.save("truth.npy", clean)
    np.save("strip.npy", noisy := add_noise(clean, 20))
    return noisy


@pytest.fixture
def expected(strip):
    return dldenoise.denoise(strip, 20, refine=False, iterations=2)


def least_memory(shell, line):
    ran = shell(f"{line} --memory 10MB")
    assert ran.status == 1
    return int(re.search(r"least that works is (\d+)MB", ran.complaint)[1])


def test_streamed_tiles_give_the_same_pixels_and_scores(shell, expected, monkeypatch):
    for module in (reading, writing):
        monkeypatch.setattr(module, "SMALL_BYTES", 0)
    line = f"run strip.npy {QUICK} --reference truth.npy --json"
    least = least_memory(shell, line)
    assert shell(f"{line} --memory {least - 1}MB").status == 1
    assert not Path("strip.denoised.npy").exists()
    for options in (f"--memory {least}MB --threads 3", "--threads 2"):
        record = shell(f"{line} {options}").record
        assert_array_equal(np.load("strip.denoised.npy"), expected)
        assert record["psnr"] == pytest.approx(psnr(np.load("truth.npy"), expected))
        assert record["psnr_ksvd"] == pytest.approx(record["psnr"])


def test_training_on_more_patches_needs_more_memory(shell, strip):
    line, patch_bytes = "run strip.npy --sigma 20 --patch-size 16", 16 * 16 * 4
    more = least_memory(shell, f"{line} --train-patches all") - least_memory(shell, line)
    assert more > 2 * patch_bytes * strip.size / 1e6


def test_the_least_memory_that_is_named_is_enough(shell, camera, child_environment):
    clean = np.tile(camera, (2, 4))
    tifffile.imwrite("truth.tif", clean, tile=(256, 256))
    tifffile.imwrite("big.tif", add_noise(clean, 20), tile=(256, 256))
    line = "run big.tif --sigma 20 --quality fast --reference truth.tif"
    least = least_memory(shell, line)
    command = [*DLDENOISE, *line.split(), "--memory", f"{least}MB"]
    assert run_command(command, child_environment).peak_bytes < least * 1e6


@pytest.fixture(scope="module")
def cluster():
    """A scheduler and two worker processes, whose working folder is not the tests'."""
    distributed = pytest.importorskip("distributed")
    from dldenoise.jobs.cluster import local_cluster

    with local_cluster(2) as local, distributed.Client(local, set_as_default=False) as client:
        yield client


def tasks_done(cluster, name):
    log = cluster.cluster.scheduler.transition_log
    return {entry.key for entry in log if entry.finish == "memory" and name in str(entry.key)}


def test_a_cluster_denoises_tiles_as_one_process_does(cluster, shell, expected):
    before = tasks_done(cluster, "run_tile")
    line = f"run strip.npy {QUICK} --reference truth.npy --json"
    record = shell(f"{line} --scheduler {cluster.scheduler.address}").record
    assert_array_equal(np.load("strip.denoised.npy"), expected)
    assert len(tasks_done(cluster, "run_tile") - before) == 8
    assert record | {"seconds": 0} == shell(line).record | {"seconds": 0}


def test_the_client_reads_only_samples_and_writes_no_pixels(cluster, shell, camera, monkeypatch):
    def spy(path, offset, shape, dtype, region):
        regions.append(region)
        return read_raw(path, offset, shape, dtype, region)

    np.save("long.npy", pixels := np.tile(camera[:256], 80))
    regions, read_raw = [], lazy._read_raw
    monkeypatch.setattr(lazy, "_read_raw", spy)
    monkeypatch.setattr(reading, "SMALL_BYTES", 0)
    line = "run long.npy -o long.zarr --noise white --strength 0 --quality fast"
    assert shell(f"{line} --scheduler {cluster.scheduler.address}").status == 0
    assert 0 < sum(np.prod(lazy.shape_of(region)) for region in regions) < pixels.size / 4
    assert_array_equal(reading.read_picture("long.zarr").series[0].stored, pixels)


def test_a_cluster_takes_a_batch_file_by_file(cluster, shell, noisy, listing):
    Path("broken.png").write_text("not a picture")
    line = f"run broken.png clean.png noisy.png {QUICK} --add-noise --json"
    alone, files = shell(line), listing()
    for output in Path().glob("*.denoised.*"):
        output.unlink()
    ran = shell(f"{line} --scheduler {cluster.scheduler.address}")
    assert (ran.status, listing()) == (1, files)
    assert len(tasks_done(cluster, "run_file")) == 3
    for key in ("input", "output", "status", "psnr"):
        assert [each[key] for each in ran.records] == [each[key] for each in alone.records]


@pytest.mark.parametrize("inputs", ["strip.npy", "strip.npy truth.npy"], ids=["tiles", "files"])
def test_a_killed_worker_changes_nothing(cluster, shell, expected, tmp_path, inputs):
    def plant(marker):
        import os
        import signal

        from dldenoise.jobs.tiles import TileWork

        run = TileWork.run

        def run_then_die(self, tile, *arguments):
            tally = run(self, tile, *arguments)
            if tile.region[1].start == 3072 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return tally

        TileWork.run = run_then_die

    cluster.wait_for_workers(2)
    cluster.run(plant, tmp_path / "killed")
    ran = shell(f"run {inputs} {QUICK} --scheduler {cluster.scheduler.address}")
    assert ran.status == 0, ran.err
    assert Path("killed").exists()
    assert not list(Path().glob(".dldenoise*"))
    assert_array_equal(np.load("strip.denoised.npy"), expected)


def test_local_starts_a_cluster_of_its_own(shell, expected):
    pytest.importorskip("distributed")
    ran = shell(f"run strip.npy {QUICK} --scheduler local --threads 1 --quiet")
    assert ran == (0, "", "")
    assert_array_equal(np.load("strip.denoised.npy"), expected)


def test_an_unreachable_scheduler_gets_one_line(shell, noisy, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("dldenoise.jobs.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        ran = shell(f"run noisy.png --scheduler {address}")
    assert ran.status == 1
    assert f"no Dask scheduler answered at {address}" in ran.complaint
    assert shell("run noisy.png --scheduler tcp://127.0.0.1:port").status == 2


def test_without_dask_the_extra_is_named(shell, noisy, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "dldenoise.jobs.cluster", raising=False)
    assert "'big' extra" in shell("run noisy.png --scheduler local").complaint

"""Run commands in this process, in an empty folder."""

import json
import os
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from benchmarks.common import ROOT, add_noise
from dldenoise.cli import execute


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]

    @property
    def record(self):
        assert self.status == 0, self.err
        (record,) = self.records
        return record

    @property
    def complaint(self):
        """The one line on stderr."""
        (line,) = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert line.startswith("dldenoise: ")
        assert "unexpected" not in line
        return line


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """`shell("run a.png")` gives the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    return lambda line: Ran(execute(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def save_png(shell):
    def save(name, pixels):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(name)
        return pixels

    return save


@pytest.fixture
def clean(save_png, camera):
    """Is in clean.png."""
    return save_png("clean.png", camera[120:184, 220:300])


@pytest.fixture
def noisy(save_png, clean):
    """Is in noisy.png, with sigma 20."""
    return save_png("noisy.png", add_noise(clean, 20).round().clip(0, 255).astype(np.uint8))


@pytest.fixture
def listing(tmp_path):
    """Every file in the folder, hidden ones too, with its bytes."""
    return lambda: {
        str(path.relative_to(tmp_path)): path.read_bytes()
        for path in tmp_path.rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="session")
def child_environment():
    """In which another process imports this checkout, from any folder."""
    return {**os.environ, "PYTHONPATH": str(ROOT)}

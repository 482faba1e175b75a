"""Run every example in README.md and docs/. docs/contributing.md gives the conventions."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.common import ROOT, SAMPLES
from dldenoise.cli import execute

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
SHELLS = ("sh", "bash")
# What a program prints, or a file holds.
NOT_EXAMPLES = ("text", "json", "toml", "math", "mermaid")
# .ci/check-install does these for real.
INSTALLING = re.compile(r"^(pip install|python3? -m venv|(\.|source) \S+/activate).*", re.M)
SIDE = 96

PRELUDE = f"""
set -eo pipefail
make() {{
    if [ -f Makefile ]; then command make "$@"
    else command make --dry-run -C {shlex.quote(str(ROOT))} "$@"; fi
}}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with small crops of the samples, and this checkout's command on PATH."""
    work, tools = tmp_path / "work", tmp_path / "bin"
    for made in (work / "sample_images", tools):
        made.mkdir(parents=True)
    for path in SAMPLES.glob("*.png"):
        with Image.open(path) as image:
            left, top = ((size - SIDE) // 2 for size in image.size)
            image.crop((left, top, left + SIDE, top + SIDE)).save(work / SAMPLES.name / path.name)
    (tools / "dldenoise").write_text('#!/bin/sh\nexec python -m dldenoise "$@"\n')
    (tools / "dldenoise").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(work)
    return work


def run_shell(code):
    lines = re.findall(r"^[^#\n].*", code.replace("\\\n", " "), re.M)
    if all(re.fullmatch(r"dldenoise [^|&;<>*?$`~{]+", line.partition(" #")[0]) for line in lines):
        for line in lines:  # in this process, which saves a second or two each
            assert execute(shlex.split(line, comments=True)[1:]) == 0, line
    else:
        subprocess.run(["bash", "-c", PRELUDE + code], check=True, timeout=300)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, folder):
    names = {"__name__": "example"}
    for language, indented in FENCED.findall(page.read_text(encoding="utf-8")):
        code = textwrap.dedent(indented)
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "make":
            (folder / "Makefile").write_text(code)
        elif language in SHELLS:
            run_shell(INSTALLING.sub("", code))
        else:
            assert language in NOT_EXAMPLES, f"a block of unknown kind {language!r}:\n{code}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCED.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []

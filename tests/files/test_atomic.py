import errno
import os
import resource
import subprocess
import sys

import pytest

from benchmarks.inputs import write_image
from dldenoise.errors import OutputError
from dldenoise.files.atomic import atomic_path, check_writable
from dldenoise.files.formats import FORMATS
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import open_output


def test_an_output_appears_whole_with_ordinary_permissions(tmp_path):
    path = tmp_path / "new/a.png"
    with atomic_path(path) as partial:
        partial.write_text("new")
        assert not path.exists()
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert [each.read_text() for each in path.parent.iterdir()] == ["new"]


@pytest.mark.parametrize("name", ["a.png", "a.zarr"])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), OutputError)],
)
def test_a_failure_leaves_the_earlier_output_whole(tmp_path, noise, name, failure, raised):
    path, pixels = tmp_path / name, noise(8, 8)
    write_image(path, noise(9, 9))
    write_image(path, pixels)
    with pytest.raises(raised), open_output(read_picture(path), path, shared=True):
        raise failure
    assert (read_picture(path).series[0].stored == pixels).all()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", [each.extensions[0] for each in FORMATS.values()])
def test_every_writer_notices_that_the_disk_is_full(tmp_path, noise, name):
    path, pixels = tmp_path / f"a{name}", noise(100, 100)
    write_image(path, pixels[:8])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OutputError, match="cannot write"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (7000, limits[1]))
            write_image(path, pixels)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_picture(path).series[0].shape[:2] == (8, 100)


@pytest.mark.parametrize(("before_exit", "left"), [("pass", 1), ("discard_unfinished()", 0)])
def test_a_sudden_exit_leaves_nothing_under_the_outputs_name(tmp_path, before_exit, left):
    script = f"""
import os
import resource
from dldenoise.files.atomic import atomic_path, discard_unfinished
with atomic_path({str(tmp_path / "a.png")!r}) as partial:
    partial.write_text("half")
    {before_exit}
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [path.name[:11] for path in tmp_path.iterdir()] == [".dldenoise-"] * left


def test_what_cannot_be_written_is_found_beforehand(tmp_path):
    (tmp_path / "photos.zarr").mkdir()
    (tmp_path / "photos.zarr/mine.png").touch()
    os.mkfifo(tmp_path / "pipe.png")
    for name in ("photos.zarr", "photos.zarr/mine.png/a.png", "pipe.png", "a" * 300):
        with pytest.raises(OutputError, match="cannot write"):
            check_writable(tmp_path / name, is_folder=name.endswith("zarr"))
    check_writable(tmp_path / "new/folder/a.png")
    assert len(list(tmp_path.iterdir())) == 2

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.download import CHECKSUMS, SOURCES, download
from dldenoise.errors import DldenoiseError

FILES = {"barbara.png": b"first", "set12/01.png": b"second"}


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Download FILES into tmp_path/data from a server on loopback, whose files are in served/."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    checksums = tmp_path / "checksums"
    checksums.write_text(
        "".join(f"{hashlib.sha256(v).hexdigest()}  {k}\n" for k, v in FILES.items())
    )
    for name, content in FILES.items():
        folder, _, file = name.rpartition("/")
        (tmp_path / "served" / SOURCES[folder]).mkdir(parents=True)
        (tmp_path / "served" / SOURCES[folder] / file).write_bytes(content)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield partial(
            download, tmp_path / "data", f"http://127.0.0.1:{server.server_port}", checksums
        )
        server.shutdown()


def test_only_missing_or_damaged_files_are_fetched(tmp_path, fetch):
    assert (fetch(), fetch()) == (2, 0)
    (tmp_path / "data/barbara.png").write_bytes(b"damaged")
    assert fetch() == 1
    assert {name: (tmp_path / "data" / name).read_bytes() for name in FILES} == FILES


def test_a_wrong_or_absent_file_is_an_error_and_is_not_kept(tmp_path, fetch):
    served = tmp_path / "served" / SOURCES["set12"] / "01.png"
    served.write_bytes(b"changed")
    with pytest.raises(DldenoiseError, match="wrong checksum"):
        fetch()
    served.unlink()
    with pytest.raises(DldenoiseError, match="404"):
        fetch()
    assert not (tmp_path / "data/set12/01.png").exists()


def test_the_checksums_are_those_of_the_published_sets(public_data):
    lines = [line.split() for line in CHECKSUMS.read_text().splitlines()]
    assert len(lines) == 1 + 12 + 68 + 68
    for checksum, name in lines:
        assert hashlib.sha256(public_data(name).read_bytes()).hexdigest() == checksum

"""Download Barbara and the published test sets. Each file is checked against data.sha256."""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from benchmarks.common import DATA
from dldenoise.errors import DldenoiseError
from dldenoise.files.atomic import atomic_path

SERVER = "https://raw.githubusercontent.com"
CHECKSUMS = Path(__file__).with_name("data.sha256")
SOURCES = {
    "": "vitorsr/exact-histogram-specification/cac6724697af6c5f92c9f68da79cd7b2e27a7082/images",
    "set12": "cszn/FFDNet/master/testsets/Set12",
    "bsd68": "cszn/FFDNet/master/testsets/BSD68",
    "cbsd68": "cszn/FFDNet/master/testsets/CBSD68",
}


def download(folder: Path, server: str = SERVER, checksums: Path = CHECKSUMS) -> int:
    """Fetch what the folder lacks or holds damaged, and give the number of files fetched."""
    with ThreadPoolExecutor(8) as pool:
        return sum(pool.map(partial(_fetch, folder, server), checksums.read_text().splitlines()))


def _fetch(folder: Path, server: str, line: str) -> bool:
    checksum, name = line.split()
    path = folder / name
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
        return False
    url = f"{server}/{SOURCES[name.rpartition('/')[0]]}/{path.name}"
    try:
        with urlopen(url, timeout=60) as response:
            content = response.read()
    except OSError as error:
        raise DldenoiseError(f"cannot download {url}: {error}") from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise DldenoiseError(f"{url} has the wrong checksum")
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return True


if __name__ == "__main__":
    try:
        print(f"{DATA} is complete: fetched {download(DATA)} files. They are for research use.")
    except DldenoiseError as error:
        sys.exit(f"error: {error}")

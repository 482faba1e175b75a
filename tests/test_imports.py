"""Packages import one way, as docs/architecture.md says."""

import re

from benchmarks.common import ROOT

FOUNDATIONS = {"kernels", "errors", "rounding", "settings"}


def test_each_package_imports_only_what_the_architecture_allows():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", page, re.M))
    assert set(rows) == {path.parent.name for path in ROOT.glob("dldenoise/*/__init__.py")}
    strays = []
    for package, cell in rows.items():
        allowed = set(rows) if package == "cli" else {package, *re.findall(r"`(\w+)`", cell)}
        for path in (ROOT / "dldenoise" / package).rglob("*.py"):
            used = re.findall(r"^ *(?:from|import) dldenoise\.(\w+)", path.read_text("utf-8"), re.M)
            strays += [
                f"{package}/{path.name}: {name}" for name in set(used) - allowed - FOUNDATIONS
            ]
    assert strays == []

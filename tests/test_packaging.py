"""The repository root is the package, so nothing finds its parts for us."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    tops = [folder for folder in ROOT.iterdir() if (folder / "__init__.py").exists()]
    found = {
        ".".join(("moorage", *module.parent.relative_to(ROOT).parts))
        for top in tops
        if top.name not in ("tests", "benchmarks")
        for module in top.rglob("*.py")
    }

    assert sorted(listed) == sorted({"moorage", *found})

"""The repository root is the package, so the build has to find its parts."""

import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling import build

ROOT = Path(__file__).parents[1]
ENDINGS = ("py", "lua", "html", "css", "js", "svg")


def files_in(*patterns):
    return {str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern)}


@pytest.fixture(autouse=True)
def _in_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_every_package_is_in_the_wheel_and_nothing_else_is(tmp_path):
    tops = [folder.name for folder in ROOT.iterdir() if (folder / "__init__.py").exists()]
    source = files_in(*(f"{top}/**/*.{end}" for top in tops for end in ENDINGS))

    with zipfile.ZipFile(tmp_path / build.build_wheel(str(tmp_path))) as wheel:
        built = {name.removeprefix("moorage/") for name in wheel.namelist()}

    assert source | {"__init__.py", "py.typed", "examples/worker-pools.yaml"} <= built
    assert not [name for name in built if name.startswith(("tests", "docs", "bench", "hatch", "."))]


def test_the_source_archive_has_all_that_the_tests_need(tmp_path):
    with tarfile.open(tmp_path / build.build_sdist(str(tmp_path))) as archive:
        built = {name.partition("/")[2] for name in archive.getnames()}

    needed = files_in("*.py", "*.md", "tests/**/*.py", "tests/formats/format-1/*", "docs/**/*.md")
    assert needed | {"pyproject.toml", "tests/public_surface.txt"} <= built

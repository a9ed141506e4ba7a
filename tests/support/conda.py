"""Self-contained programs, from PATH or else from conda-forge, kept in the user's cache."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock


def conda_programs(folder, packages, programs):
    if all(found := [shutil.which(program) for program in programs]):
        return found
    cache = platformdirs.user_cache_path("moorage") / folder
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{cache}.lock"):
        if not all((cache / program).exists() for program in programs):
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                asyncio.run(_fetch(packages, Path(scratch)))
                # The programs alone are a fraction of the packages' size.
                for program in programs:
                    Path(scratch, "prefix", "bin", program).resolve().replace(cache / program)
    return [str(cache / program) for program in programs]


async def _fetch(packages, scratch):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False
    )

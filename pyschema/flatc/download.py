"""A program that installs one conda package: `python download.py CHANNEL SPEC PREFIX DOWNLOADS`.

It runs in a process of its own because rattler's threads outlive a request that failed. If one of them
calls into Python while the interpreter shuts down, the process crashes.
"""

import asyncio
import os
import sys
from pathlib import Path


async def _install(channel: str, spec: str, prefix: str, downloads: str) -> None:
    import rattler  # Here, so that its absence on free-threaded Python is reported like any failure.

    records = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=Path(downloads)),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(*sys.argv[1:]))
    except Exception as error:  # rattler's errors have no common base.
        print(str(error) or type(error).__name__, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # This skips the interpreter's shutdown.

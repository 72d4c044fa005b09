import subprocess
import time
from contextlib import contextmanager, suppress

import pytest


@contextmanager
def small_disk(folder, megabytes):
    """Mounts a disk at the folder, and yields a way to keep it full for a while."""
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a small disk")

    def fill(seconds):
        with suppress(OSError), (folder / "ballast").open("wb", buffering=0) as ballast:
            while ballast.write(bytes(2**20)):
                pass
        time.sleep(seconds)
        (folder / "ballast").unlink()

    try:
        yield fill
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)

"""The container engine that tests may use."""

import os
import shutil
import subprocess

from support.commands import skip_unless


def find_engine():
    """The engine that the scripts would choose. Skips the test where none answers."""
    for engine in os.environ.get("RARESCORE_ENGINE", "docker podman buildah").split():
        if (
            shutil.which(engine)
            and not subprocess.run([engine, "info"], capture_output=True).returncode
        ):
            return engine
    return skip_unless(False, "needs Docker, Podman or Buildah")

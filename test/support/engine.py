"""The container engine and the base image that tests may use."""

import functools
import os
import re
import subprocess

import pytest

from rarescore.messages import UsageError
from rarescore.organiser import engines
from support.commands import ROOT, skip_unless

DEFAULT_BASE = re.search(r"ARG BASE_IMAGE=(\S+)", (ROOT / "Dockerfile").read_text())[1]
BASE_IMAGE = os.environ.get("BASE_IMAGE") or DEFAULT_BASE

builds_images = pytest.mark.xdist_group("images")
"""The tests that build images share tags and layers, so one worker runs them in turn."""


@functools.cache
def _works(*words):
    return not subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True).returncode


def find_engine():
    """The engine that the scripts would choose. Skips the test where nothing can be built."""
    try:
        engine = engines.find_engine()
    except UsageError:
        skip_unless(False, "needs Docker, Podman or Buildah")
    present = _works(engine, "inspect", "--type", "image", BASE_IMAGE)
    skip_unless(present or _works(engine, "pull", BASE_IMAGE), f"needs the image {BASE_IMAGE}")
    return engine

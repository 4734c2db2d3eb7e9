"""Running commands as a user would, and where the project's and the shared files are."""

import contextlib
import importlib
import io
import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest

from rarescore.cli import main

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def skip_unless(present, reason):
    """Skip where something is absent. With RARESCORE_NO_SKIP, as in a full CI, fail instead."""
    if not present:
        (pytest.fail if os.environ.get("RARESCORE_NO_SKIP") else pytest.skip)(reason)


def needs_extra():
    """torch, for a module of tests on the reference entry."""
    if not os.environ.get("RARESCORE_NO_SKIP"):
        pytest.importorskip("timm", reason='needs `pip install ".[baseline]"`')
    return importlib.import_module("torch")


def shared(path):
    skip_unless((SHARED / path).exists(), f"needs ../shared/{path}")
    return SHARED / path


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, code, *words):
        """Assert one line on standard error that holds these words, and no other output."""
        assert (self.code, self.out) == (code, ""), self
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert word in self.err, self.err
        return self.err


def run(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


def flat(document, prefix=""):
    """A document's leaves under dotted paths, as the platform's leaderboard addresses them."""
    leaves = {}
    for key, value in document.items():
        leaves |= (
            flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return leaves


PUBLISHED = 5.001e-5
"""How far a figure of metrics.json may lie from the exact one."""


def published(document):
    """A document with the four decimals of metrics.json."""
    return json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 4))


def assert_holds(document, expected, tolerance=1e-12):
    leaves = flat(document)
    assert {key: leaves[key] for key in expected} == pytest.approx(expected, abs=tolerance, rel=0)

import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

# Each worker has one core. numpy and torch read these as they load, here and in child processes.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Each test runs in an empty folder, so that none writes into the checkout."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def svg_only():
    """For a test that looks at no PNG or PDF of its report."""
    from support.reports import blank_png_and_pdf  # numpy must load after the threads are set

    with blank_png_and_pdf():
        yield

"""The upload script of the organiser's guide, with the real gcapi, against a mock archive."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import mock_archive, simulate
from support.commands import ROOT, skip_unless
from support.mock_platform import TOKEN

pytestmark = pytest.mark.xdist_group("gcapi")  # so that it is installed once
GUIDE = (ROOT / "docs/guides/organisers.md").read_text()
(SCRIPT,) = (s for s in re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL) if "gcapi" in s)
(REQUIREMENT,) = re.findall(r'pip install "(gcapi.*)"', GUIDE)
WITHOUT_PAUSES = "import runpy, time; time.sleep = lambda _: None; runpy.run_path('upload.py')"
STACKS = {f"stack_{number:02}.tiff": b"frames %d" % number for number in range(8)}
COMPLETE = [(name, (name, content)) for name, content in STACKS.items()]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """A Python with gcapi, which needs an older httpx than rarescore does."""
    if given := os.environ.get("RARESCORE_GCAPI_PYTHON"):
        return given
    folder = tmp_path_factory.mktemp("gcapi")
    made = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    install = "pip", "--python", made, "install", "--no-compile", "--retries", "1", REQUIREMENT
    for words in (("venv", "--without-pip", folder), install):
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True)
        skip_unless(done.returncode == 0, "needs to install gcapi, or RARESCORE_GCAPI_PYTHON")
    return made


@pytest.fixture
def archive():
    simulate.write(Path("upload.py"), SCRIPT)
    for name, content in {**STACKS, ".DS_Store": b"clutter", "Thumbs.db": b"clutter"}.items():
        simulate.write(Path("stacks", name), content)
    with mock_archive.serving() as served:
        served.authority.cert_pem.write_to_path("authority.pem")
        yield served


def upload(
    python, archive, interrupt_at=None, socket=mock_archive.SOCKET, folder="stacks", token=TOKEN
):
    """The script has no address of its own, so it can reach the mock alone."""
    assert "https://" not in SCRIPT
    environment = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
    environment |= {"GRAND_CHALLENGE_AUTHORIZATION": token, "SSL_CERT_FILE": "authority.pem"}
    words = python, "-c", WITHOUT_PAUSES, archive.url, mock_archive.SLUG, socket, folder
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, env=environment, **pipes) as script:
        archive.on_upload = lambda name: name == interrupt_at and script.kill()
        try:
            printed = script.communicate(timeout=300)[0]
        finally:
            script.kill()
    return script.returncode, printed.strip().rpartition("\n")[2]


def test_an_interrupted_upload_resumes_and_waits_out_the_limit_on_tiffs(python, archive):
    archive.pending_tiffs = mock_archive.MOST_PENDING - 5
    assert upload(python, archive, interrupt_at="stack_03.tiff")[0] != 0
    assert archive.contents()[-1] == ("stack_03.tiff", None)
    assert upload(python, archive) == (0, "All 8 stacks are in the archive.")
    assert archive.contents() == COMPLETE
    assert archive.refusals > 0
    assert len(archive.uploads) == len(STACKS) + 1


def test_an_import_that_fails_is_named_and_tried_again_by_the_next_run(python, archive):
    archive.failing = {"stack_07.tiff"}
    code, said = upload(python, archive)
    assert (code, re.findall(r"stack_\w+", said)) == (1, ["stack_07"])
    archive.failing = set()
    assert upload(python, archive)[0] == 0
    assert archive.contents() == COMPLETE


@pytest.mark.parametrize("failing", ["stack_02.tiff", f"{mock_archive.FURTHER_SOCKET}.mha"])
def test_a_case_that_lacks_one_of_its_scans_is_named_and_mended(python, archive, failing):
    simulate.write(Path(f"stacks/stack_02/{mock_archive.FURTHER_SOCKET}.mha"), b"second scan")
    archive.failing = {failing}
    code, said = upload(python, archive)
    assert (code, failing in said, said.count("stack_0")) == (1, True, 1)
    archive.failing = set()
    assert upload(python, archive) == (0, "All 8 stacks are in the archive.")
    assert (archive.contents(), archive.further) == (COMPLETE, {"stack_02.tiff": b"second scan"})
    assert len(archive.uploads) == len(STACKS) + 2


def test_it_does_not_wait_forever_nor_on_another_refusal(python, archive):
    code, said = upload(python, archive, token="expired")
    assert (code, "Check its slug and your token" in said) == (1, True)
    code, said = upload(python, archive, socket="misspelt")
    assert (code, "No such socket" in said) == (1, True)
    archive.pending_tiffs, archive.processes_tiffs = mock_archive.MOST_PENDING, False
    code, said = upload(python, archive)
    assert (code, "still busy" in said) == (1, True)


def test_an_archive_that_holds_other_images_gets_no_second_copy(python, archive):
    pk = archive.add_item("", ("stack_00.tiff", b"uploaded in a browser"))
    code, said = upload(python, archive)
    assert (code, pk in said, archive.uploads) == (1, True, {})


def test_the_labels_are_never_taken_for_stacks(python, archive):
    simulate.write(Path("ground-truth/labels.json"), "{}")
    code, said = upload(python, archive, folder="ground-truth")
    assert (code, "folder of stacks" in said, archive.requests) == (1, True, 0)

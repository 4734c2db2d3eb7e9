"""`check` warns of the files that the platform's upload form refuses."""

import shutil
from pathlib import Path

import pytest

from support.commands import run
from support.simulate import write


@pytest.mark.parametrize(("packed_as", "is_refused"), [("zip", False), ("gztar", True)])
def test_the_form_takes_a_zip_and_no_other_archive_under_that_name(packed_as, is_refused):
    write(Path("upload/scores.csv"), "id,score\na,0.1\nb,0.9\n")
    Path(shutil.make_archive("packed", packed_as, "upload")).rename("upload.zip")
    done = run("check", "upload.zip")
    assert (done.code, "upload form" in done.out + done.err) == (0, is_refused)

"""SimpleITK's parts are first used by one thread alone, and then by several."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import SimpleITK

from rarescore.files import first_use
from rarescore.files.images import read_image
from rarescore.files.sources import open_files
from rarescore.tasks.lesions.inputs.voxels import read_mask
from support.lesion_files import block, write_image


def mask(path):
    return read_mask(open_files(path).sources[0])


@pytest.mark.parametrize(
    ("read", "part"),
    [
        (mask, SimpleITK.ImageFileReader),
        (mask, SimpleITK.ConnectedComponentImageFilter),
        (read_image, SimpleITK.ImageFileReader),
    ],
)
def test_two_threads_meet_in_a_part_only_after_it_has_worked(tmp_path, monkeypatch, read, part):
    path = write_image(tmp_path / "a.mha", block(1, (10, 10)).astype("uint8"))
    monkeypatch.setattr(first_use, "_in_use", set())
    execute = part.Execute

    def threads_meet(patience):
        meeting = threading.Barrier(2, timeout=patience)

        def waiting(*arguments):
            with suppress(threading.BrokenBarrierError):
                meeting.wait()
            return execute(*arguments)

        monkeypatch.setattr(part, "Execute", waiting)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(read, [path, path]))
        return not meeting.broken

    assert not threads_meet(patience=0.5)
    assert threads_meet(patience=60)

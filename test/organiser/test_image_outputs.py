"""Outputs that are images, such as detection maps, through `rehearse` and `collect`."""

import sys
import time
from pathlib import Path

import numpy as np
import panimg
import pytest
import tifffile
from panimg.image_builders import image_builder_mhd, image_builder_tiff
from PIL import Image

from rarescore.files.stacks import count_frames
from rarescore.grand_challenge.image_outputs import check_image
from rarescore.messages import InputError
from rarescore.organiser.algorithms import Command
from rarescore.organiser.rehearsing import Rehearsal
from rarescore.organiser.sockets import OutputSocket, Sockets
from support import mock_platform, pictures
from support.commands import run
from support.lesion_files import block, write_image

ALGORITHM = """
import os, pathlib, shutil
(scan,) = pathlib.Path(os.environ["RARESCORE_INPUT"], "images/scan").iterdir()
(folder := pathlib.Path(os.environ["RARESCORE_OUTPUT"], "images/map")).mkdir(parents=True)
"""
COPY = "shutil.copy(scan, folder)"


@pytest.fixture
def scans():
    pictures.write_images(Path(), 3, 2)
    flags = "--images", "images", "--frames", 3, "--format", "mha"
    assert run("pack", "labels.csv", *flags, "--out", "out").code == 0
    return sorted(Path("out/stacks").iterdir())


def same_size(written):
    if count_frames(written.file) != count_frames(written.input_image):
        raise InputError(f"{written.name}: another size")


def rehearse(scans, step):
    sockets = Sockets("scan", "images/scan", [OutputSocket("map", "images/map", same_size, True)])
    algorithm = Command([sys.executable, "-c", ALGORITHM + step])
    runs = Rehearsal(algorithm, Path("jobs"), sockets, None, 60).run(scans, True, print)
    return [run.fault for run in runs]


def maps_in(folder):
    return sorted(path.read_bytes() for path in Path(folder).glob("*/output/images/map/*.mha"))


def test_a_job_must_write_one_image_that_the_task_takes(scans):
    assert rehearse(scans, COPY) == rehearse(scans, COPY) == [None, None]
    assert maps_in("jobs") == sorted(scan.read_bytes() for scan in scans)
    assert "there is no output" in rehearse(scans, "")[0]
    assert "'map.nii'" in rehearse(scans, "shutil.copy(scan, folder / 'map.nii')")[0]
    assert "2 images" in rehearse(scans, f"{COPY}; shutil.copy(scan, folder / 'b.mha')")[0]
    first_scan = f"shutil.copy({str(scans[0])!r}, folder)"
    assert rehearse(scans, first_scan) == [None, "images/map: another size"]


def test_images_are_collected_whole(scans, monkeypatch):
    rehearse(scans, COPY)
    monkeypatch.setenv("GRAND_CHALLENGE_AUTHORIZATION", mock_platform.TOKEN)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with mock_platform.serving() as platform:
        platform.publish(Path("jobs"), Path("red.json"))
        collect = "collect", "red.json", "--out", "teams", "--site", platform.site.url
        platform.storage.surprises = [(200, {}, scans[0].read_bytes()[:-9])]
        assert "2 outputs downloaded" in run(*collect).out
        assert maps_in("teams/red") == maps_in("jobs")
        next(Path("teams").rglob("*.mha")).write_bytes(b"")
        assert "1 output downloaded, 1 there already" in run(*collect).out
        assert maps_in("teams/red") == maps_in("jobs")
        assert mock_platform.TOKEN not in str(platform.storage.requests)


MAP = block(0.5, (10, 10))
INCH, CENTIMETRE = ({"resolution": (9, 9), "resolutionunit": unit} for unit in (2, 3))
WRITERS = {
    "itk.mha": lambda path: write_image(path, MAP),
    "itk.mhd": lambda path: write_image(path, MAP, compressed=False),
    "compressed.mhd": lambda path: write_image(path, MAP),
    "lost-voxels.mhd": lambda path: write_image(path, MAP).with_suffix(".zraw").unlink(),
    "latin-1.mha": lambda path: path.write_bytes(
        b"Comment = \xe9\n" + write_image(path, MAP).read_bytes()
    ),
    "itk.tif": lambda path: write_image(path, MAP),
    "itk.nii.gz": lambda path: write_image(path, MAP),
    "itk.nrrd": lambda path: write_image(path, MAP),
    "pillow.tif": lambda path: Image.fromarray(MAP).save(path),
    "pillow-dpi.tif": lambda path: Image.fromarray(MAP).save(path, dpi=(72, 72)),
    "pillow.png": lambda path: Image.fromarray(np.uint8(2 * MAP)).save(path),
    "tifffile.tif": lambda path: tifffile.imwrite(path, MAP),
    "inch.tiff": lambda path: tifffile.imwrite(path, MAP, **INCH),
    "centimetre.tif": lambda path: tifffile.imwrite(path, MAP, byteorder=">", **CENTIMETRE),
    "big.tif": lambda path: tifffile.imwrite(path, MAP, bigtiff=True, **INCH),
    "zero.tif": lambda path: tifffile.imwrite(path, MAP, **INCH | {"resolution": (0, 0)}),
    "white.tif": lambda path: tifffile.imwrite(path, MAP, photometric="miniswhite", **INCH),
    "text.tif": lambda path: path.write_text("no image"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_tiff_header_gets_a_message_or_passes():
    Image.fromarray(MAP).save("map.tif", dpi=(72, 72))
    whole, refused = Path("map.tif").read_bytes(), 0
    for place in range(200):
        Path("map.tif").write_bytes(whole[:place] + b"\x02" + whole[place + 1 :])
        try:
            check_image(Path("map.tif"), "map")
        except InputError:
            refused += 1
    assert 0 < refused < 200


def test_a_map_passes_just_where_the_platforms_importer_takes_it():
    write_image(Path("masks/a.mha"), np.uint8(2 * MAP))
    write_image(Path("scans/a.mha"), np.ones((10, 10), np.int16))
    assert run("pack", "masks", "--images", "scans", "--allow=grid", "--out", "phase").code == 0
    copy = 'mkdir "$RARESCORE_OUTPUT/images" && cp -R "$0" "$RARESCORE_OUTPUT/images/marks"'
    ours, theirs = {}, {}
    for name, write in WRITERS.items():
        (folder := Path("written", name)).mkdir(parents=True)
        write(folder / name)
        jobs = f"jobs-{name}"
        done = run("rehearse", "--stacks", "phase", "--out", jobs, "--", "sh", "-c", copy, folder)
        ours[name] = done.code == 0
        if ours[name]:
            assert run("score", jobs, "--labels", "phase/ground-truth", "--json").json["F1"] == 1
        imported = panimg.convert(
            input_directory=folder,
            output_directory=Path(f"imported-{name}"),
            builders=[image_builder_mhd, image_builder_tiff],  # those for a job's output
            post_processors=[],
        )
        theirs[name] = len(imported.new_images) == 1
    assert ours == theirs
    assert (ours["itk.mhd"], ours["inch.tiff"], ours["pillow.tif"]) == (True, True, False)

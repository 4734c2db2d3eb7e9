"""Every image format that the organiser's commands write, through the platform's own importer."""

import json
from pathlib import Path

import numpy as np
import panimg
import pytest
import SimpleITK

from support import pictures, simulate
from support.commands import run


def imported(folder):
    """The pixels that an algorithm gets of each file, by the name that its job states."""
    output = Path(f"{folder}-imported")
    result = panimg.convert(input_directory=folder, output_directory=output, post_processors=[])
    assert {path.name for path in result.consumed_files} == {p.name for p in folder.iterdir()}
    files = {each.image_id: each.file for each in result.new_image_files}
    return {
        image.name: SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(files[image.pk]))
        for image in result.new_images
    }


@pytest.mark.parametrize("form", ["tiff", "mha"])
@pytest.mark.parametrize("layout", [["--frames", 4], ["--single-images"]])
def test_stacks_arrive_under_their_names_with_their_pixels(layout, form):
    pixels = pictures.write_images(Path(), 6, 3)  # the last stack of 4 has one frame
    flags = "--images", "images", "--format", form, *layout
    assert run("pack", "labels.csv", *flags, "--out", "out").code == 0
    gone = simulate.write(Path("gone.txt"), next(iter(pixels)))
    assert run("amend", "out", "--exclude", gone, "--stacks", "out", "--out", "new").code == 0
    stacks = json.loads(Path("out/ground-truth/labels.json").read_text())
    expected = {name: [pixels[each["filename"]] for each in stacks[name]] for name in stacks}
    if "--single-images" in layout:
        expected = {name: image for name, (image,) in expected.items()}
    np.testing.assert_equal(imported(Path("out/stacks")), expected)
    ((name, blanked),) = imported(Path("new/stacks")).items()
    assert np.sum(blanked != expected[name]) == 12 * 8 * 3


def test_the_images_of_a_file_phase_arrive_with_their_pixels():
    pixels = pictures.write_images(Path(), 6, 3)
    assert (
        run("pack", "labels.csv", "--images", "images", "--phase", "file", "--out", "o").code == 0
    )
    records = json.loads(Path("o/ground-truth/labels.json").read_text())
    expected = {f"{each['public_id']}.png": pixels[each["filename"]] for each in records}
    np.testing.assert_equal(imported(Path("o/images")), expected)

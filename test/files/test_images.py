import numpy as np
import pytest
import SimpleITK
from PIL import ExifTags, Image

from rarescore.files.images import image_size, read_image, shown_size


@pytest.mark.parametrize(
    ("name", "channels"), [("a.mha", 1), ("a.dcm", 1), ("a.mha", 2), ("a.mha", 3), ("a.mha", 4)]
)
def test_a_medical_image_says_what_was_done_to_it(name, channels, tmp_path):
    stored = np.random.RandomState(0).randint(256, size=(6, 8, channels)).astype(np.uint8)
    image = SimpleITK.GetImageFromArray(stored.squeeze(), isVector=channels > 1)
    SimpleITK.WriteImage(image, str(tmp_path / name))
    picture = read_image(tmp_path / name)
    assert (picture.grey, picture.alpha) == (channels < 3, channels in (2, 4))
    assert np.array_equal(picture.pixels, stored[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])


@pytest.mark.parametrize(("orientation", "quarter_turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_photograph_is_turned_only_on_request(tmp_path, orientation, quarter_turns):
    stored, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    stored[:8, :8], exif[ExifTags.Base.Orientation] = 255, orientation
    Image.fromarray(stored).save(path := tmp_path / "a.jpg", exif=exif)
    displayed = np.rot90(stored, quarter_turns)
    assert np.array_equal(read_image(path, upright=True).pixels[..., 0] > 127, displayed > 127)
    assert np.array_equal(read_image(path).pixels[..., 0] > 127, stored > 127)
    with Image.open(path) as image:
        assert (image_size(path), shown_size(image)) == ((32, 16), displayed.shape[::-1])

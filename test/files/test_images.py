import numpy as np
import pytest
import SimpleITK

from rarescore.files.images import read_image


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

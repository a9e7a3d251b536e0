import importlib.util
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from umg.errors import UmgError
from umg.prints.reading import MAX_PIXELS, UnreadableImageError, read_image, read_print

PIXELS = np.random.default_rng(0).permutation(np.arange(48 * 64) % 256).astype(np.uint8)
PIXELS = PIXELS.reshape(48, 64)
GREY = Image.fromarray(PIXELS)
DEEP = PIXELS.astype(np.uint16)


def with_reversed_palette():
    image = Image.fromarray(255 - PIXELS)
    image.putpalette([level for level in range(255, -1, -1) for _ in range(3)])
    return image


def turned_with_a_tag():
    exif = Image.Exif()
    exif[0x0112] = 6
    return GREY.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


FORMS = {
    **{f"grey.{suffix}": (GREY, {}) for suffix in ("png", "BMP", "tif", "pgm")},
    **{f"rgb.{suffix}": (GREY.convert("RGB"), {}) for suffix in ("png", "bmp", "tiff")},
    **{f"palette.{suffix}": (with_reversed_palette(), {}) for suffix in ("png", "bmp", "tif")},
    **{f"deep.{suffix}": (Image.fromarray(DEEP * 257), {}) for suffix in ("png", "tif", "pgm")},
    **{f"grey.{suffix}": (GREY, {}) for suffix in ("jp2", "j2k", "gif", "tga", "pcx", "sgi")},
    "deep.jp2": (Image.fromarray(DEEP * 257), {}),
    "lossless.webp": (GREY, {"lossless": True}),
    "alpha.png": (GREY.convert("LA"), {}),
    "rgba.png": (GREY.convert("RGBA"), {}),
    "shifted.png": (Image.fromarray(DEEP << 8), {}),
    "twelve bits.png": (Image.fromarray(DEEP << 4), {}),
    "eight of sixteen.png": (Image.fromarray(DEEP), {}),
    "big endian.tif": (Image.fromarray((DEEP * 257).astype(">u2")), {}),
    "float.tif": (Image.fromarray(PIXELS.astype(np.float32) / 255), {}),
    "lzw.tif": (GREY, {"compression": "tiff_lzw"}),
    "wrong dpi 指紋.png": (GREY, {"dpi": (72, 72)}),
    "misnamed.bmp": (GREY, {"format": "PNG"}),
    "turned.png": turned_with_a_tag(),
    "turned.tif": turned_with_a_tag(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_lossless_form_gives_the_same_pixels(name, tmp_path):
    image, options = FORMS[name]
    image.save(tmp_path / name, **options)
    pixels = read_image(tmp_path / name)
    assert pixels.dtype == np.uint8
    np.testing.assert_array_equal(pixels, PIXELS)


def test_transparent_background_is_white(tmp_path):
    Image.new("LA", (4, 4), (0, 0)).save(tmp_path / "a.png")
    assert (read_image(tmp_path / "a.png") == 255).all()


def test_only_high_resolutions_are_resampled(tmp_path):
    GREY.save(tmp_path / "a.png")
    read = [read_print(tmp_path / "a.png", dpi) for dpi in (569, 1000)]
    assert [(image.shape, dpi) for image, dpi in read] == [((48, 64), 569), ((24, 32), 500)]


@pytest.mark.parametrize("side", [4001, 100_000])
def test_too_many_pixels_are_refused_before_decoding(side, tmp_path, monkeypatch):
    GREY.save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was decoded"))
    with pytest.raises(UnreadableImageError, match=f"{MAX_PIXELS:,} pixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "jpg", "pgm"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_file_that_was_cut_short_is_unreadable(suffix, share, tmp_path):
    GREY.save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(UnreadableImageError):
        read_image(path)


def test_a_missing_file_is_unreadable(tmp_path):
    with pytest.raises(UnreadableImageError, match="No such file"):
        read_image(tmp_path / "a.png")


def test_wsq_without_its_extra_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UmgError, match=r"\[wsq\]") as refusal:
        read_image(tmp_path / "a.wsq")
    assert not isinstance(refusal.value, UnreadableImageError)


@pytest.mark.parametrize("name", ["cmp00001", "cmp00002", "cmp00010"])
def test_wsq_decodes_as_nist_does(name, reference_data):
    pytest.importorskip("wsq")
    with Image.open(reference_data / f"reference/wsq/{name}.webp") as image:
        expected = np.asarray(image.convert("L"), int)
    assert np.abs(read_image(reference_data / f"reference/wsq/{name}.wsq") - expected).max() <= 1


@pytest.mark.parametrize(("gain", "levels"), [(4, 256), (16, 256), (64, 256), (256, 9), (257, 9)])
def test_deep_files_of_any_depth_give_the_eight_bit_picture(tmp_path, gain, levels):
    grey = np.arange(256, dtype=np.uint16).reshape(16, 16) % levels
    Image.fromarray(grey * gain).save(tmp_path / "deep.png")
    assert np.array_equal(read_image(tmp_path / "deep.png"), grey)


def test_a_path_may_be_text(tmp_path):
    Image.new("L", (3, 2), 7).save(tmp_path / "a.png")
    assert read_image(str(tmp_path / "a.png")).tolist() == [[7] * 3] * 2

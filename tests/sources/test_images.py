"""Pixels, whatever holds them."""

import dataclasses
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from datamodules.errors import InputError
from datamodules.sources.images import PixelRule, image_size, read_picture
from datamodules.sources.pixels.decoding import decode
from datamodules.sources.record import Window

from .sets import put, raster, read, said, save, texture, turned, voc

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")

RGB, GREY = PixelRule(3), PixelRule(1)
RAMP = np.tile(np.linspace(300, 4095, 80), (60, 1))


def distance(first, second) -> float:
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *[("RGB", format) for format in ("JPEG", "PNG", "WEBP", "BMP", "TIFF")],
        *[(mode, format) for mode in ("RGBA", "P", "L", "LA", "1") for format in ("PNG", "TIFF")],
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
    ],
)
def test_an_image_is_read_by_content_and_meaning(tmp_path, mode, format):
    image = texture(0, (83, 61)).convert(mode)
    picture = read_picture(
        save(image, tmp_path / "a.jpg", format=format, **{"quality": 98} if format in ("JPEG", "WEBP") else {}), RGB
    )
    assert distance(picture.pixels, image.convert("RGB")) < (6 if format in ("JPEG", "WEBP") else 1)
    assert (picture.source_size, picture.valid, picture.pixels.dtype) == ((83, 61), None, np.uint8)


def test_a_two_frame_mpo_gives_its_first(tmp_path):
    path = save(texture(0), tmp_path / "a.JPG", format="MPO", save_all=True, append_images=[texture(1)], quality=98)
    assert distance(read_picture(path, RGB).pixels, texture(0)) < 6


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_clear_pixels_are_not_valid(tmp_path, suffix):
    pixels = np.array(texture(0).convert("RGBA"))
    pixels[:, :30, 3] = 0
    picture = read_picture(save(pixels, tmp_path / f"a{suffix}"), RGB)
    assert np.array_equal(picture.valid, pixels[..., 3] > 0)
    assert np.array_equal(picture.pixels[:, 30:], pixels[:, 30:, :3])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_windows_and_shrinking_agree_with_pillow(tmp_path, orientation, suffix):
    path = save(texture(0, (403, 301)), tmp_path / f"a{suffix}", exif=turned(orientation))
    with path.open("rb") as file:
        shown = ImageOps.exif_transpose(Image.open(file))
    assert image_size(path) == shown.size
    assert distance(read_picture(path, RGB).pixels, shown) == 0
    window, part = Window(30, 50, 200, 120), shown.crop((30, 50, 230, 170))
    assert distance(read_picture(path, RGB, window=window).pixels, part) == 0
    small = read_picture(path, RGB, window=window, long_side=50)
    assert distance(small.pixels, part.resize((50, 30), Image.Resampling.LANCZOS)) < 3
    assert small.source_size == shown.size


@pytest.mark.parametrize(("size", "long_side", "shape"), [((80, 60), 200, (150, 200)), ((900, 2), 30, (1, 30))])
def test_the_longer_side_is_as_asked(tmp_path, size, long_side, shape):
    assert read_picture(save(texture(0, size), tmp_path / "a.jpg"), GREY, long_side=long_side).pixels.shape == (
        *shape,
        1,
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_shrinking_averages_fine_stripes(tmp_path, suffix):
    stripes = np.tile(np.array([0, 255], np.uint8), (200, 100))
    pixels = read_picture(save(stripes, tmp_path / f"a{suffix}"), GREY, long_side=23).pixels
    assert np.abs(pixels - 127.5).max() < 12


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_shrinking_keeps_the_contrast_of_what_still_fits(tmp_path, suffix):
    # Four pixels a wave once shrunk, of which a bilinear filter leaves (sin(π/4) / (π/4))² = 81%.
    waves = np.tile(np.rint(128 + 50 * np.sin(np.arange(300) * np.pi / 3)).astype(np.uint8), (30, 1))
    how = {"quality": 100} if suffix == ".jpg" else {}
    pixels = read_picture(save(waves, tmp_path / f"a{suffix}", **how), GREY, long_side=200).pixels
    assert pixels[:, 8:-8].std() / waves.std() == pytest.approx(1, abs=0.03)


def test_shrinking_makes_no_value_that_a_deep_image_lacks(tmp_path):
    values = np.full((1, 90, 90), 1000, np.uint16)
    values[:, 40:50, 40:50], values[:, :, :20] = 60_000, 0
    raster(tmp_path / "a.tif", values, nodata=0)
    shrunk = decode(tmp_path / "a.tif", None, None, 40)
    assert shrunk.values[shrunk.valid].min() == pytest.approx(1000) and shrunk.values.max() <= 60_000
    assert shrunk.values[:, 9:14] == pytest.approx(1000)


@pytest.mark.parametrize(
    ("dtype", "bands", "driver"), [("uint16", 1, "GTiff"), ("float32", 1, "GTiff"), ("uint16", 3, "PNG")]
)
def test_one_rule_keeps_the_contrast_of_a_deep_set(tmp_path, dtype, bands, driver):
    for stem, values in (("wide", RAMP), ("dark", 300 + (RAMP - 300) / 2)):
        raster(tmp_path / f"{stem}.tif", np.stack([values] * bands).astype(dtype), driver=driver)
        put(tmp_path / f"{stem}.xml", voc())
    found = read(tmp_path)
    rule = PixelRule(**json.loads(json.dumps(dataclasses.asdict(found.pixels))))
    assert (rule, rule.channels) == (found.pixels, 1)
    assert "300 becomes black and 4095 white" in said(found)
    assert distance(read_picture(tmp_path / "wide.tif", rule).pixels[0, :, 0], np.linspace(0, 255, 80)) < 1
    assert distance(read_picture(tmp_path / "dark.tif", rule).pixels[0, :, 0], np.linspace(0, 127.5, 80)) < 1


def test_a_deep_scene_is_stretched_once_to_look_like_the_training_set(tmp_path):
    values = RAMP.astype(np.float32)
    values[0, 0] = 1e9
    path, rule = raster(tmp_path / "a.tif", values[None]), PixelRule(1, usual_range=(40, 120))
    whole = read_picture(path, rule)
    assert np.percentile(whole.pixels, (2, 98)) == pytest.approx((40, 120), abs=1)
    assert "stretched" in whole.note
    assert np.array_equal(read_picture(path, rule, window=Window(60, 10, 20, 20)).pixels, whole.pixels[10:30, 60:])


@pytest.mark.parametrize(("fill", "nodata"), [(np.nan, None), (-9999, -9999), (-3.4028227e38, None)])
def test_gaps_stay_out_of_statistics_and_neighbours(tmp_path, fill, nodata):
    values = RAMP.astype(np.float32)
    values[:31] = fill
    path = raster(tmp_path / "a.tif", values[None], nodata=nodata)
    put(tmp_path / "a.xml", voc())
    rule = read(tmp_path).pixels
    assert rule.deep_range == pytest.approx((300, 4095))
    assert read_picture(path, rule).valid.sum() == 29 * 80
    small = read_picture(path, rule, long_side=20)
    rows = small.pixels[small.valid.all(axis=1)]
    assert len(rows) == 7
    assert distance(rows[0], rows[-1]) < 0.5


def test_bands_come_from_tags_or_from_the_user(tmp_path):
    bands = np.stack([np.full((60, 80), value, np.uint16) for value in (10, 20, 30, 40, 50)])
    rule = PixelRule(3, deep_range=(0, 255))
    tagged = raster(tmp_path / "tagged.tif", bands, ["blue", "green", "red", "undefined", "undefined"])
    assert read_picture(tagged, rule).pixels[0, 0].tolist() == [30, 20, 10]
    plain = raster(tmp_path / "plain.tif", bands)
    with pytest.raises(InputError, match=r"plain.tif.*5 bands.*--data.bands"):
        read_picture(plain, rule)
    assert read_picture(plain, PixelRule(4, (5, 1, 2, 4), (0, 255))).pixels[0, 0].tolist() == [50, 10, 20, 40]
    with pytest.raises(InputError, match="only 5"):
        read_picture(plain, PixelRule(1, (6,)))


def test_a_set_is_grey_only_if_every_image_is(tmp_path):
    for stem in "ab":
        save(texture(stem).convert("L").convert("RGB"), tmp_path / f"{stem}.jpg")
        put(tmp_path / f"{stem}.xml", voc())
    assert read(tmp_path).pixels.channels == 1
    save(texture(0), tmp_path / "b.jpg")
    assert read(tmp_path).pixels.channels == 3
    assert read(tmp_path, bands=[3, 1]).pixels.channels == 2


@pytest.mark.parametrize(
    ("gps", "position"),
    [
        ({1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 15, 36)}, (-70.26, -33.5)),
        ({1: "N", 2: (0, 0, 0), 3: "E", 4: (0, 0, 0)}, None),
        ({1: "N"}, None),
    ],
)
def test_position_from_exif(tmp_path, gps, position):
    exif = Image.Exif()
    exif[0x8825] = gps
    found = read_picture(save(texture(0), tmp_path / "a.jpg", exif=exif), RGB).position
    assert found == (position and pytest.approx(position))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_a_photo_past_the_limit_is_refused_from_its_header(tmp_path, side):
    content = save(texture(0), tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    put(tmp_path / "a.png", content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match="over 250 megapixels"):
        read_picture(tmp_path / "a.png", RGB)


@pytest.mark.parametrize("big_tiff", [False, True])
def test_a_cameras_turn_is_read_from_either_kind_of_tiff(tmp_path, big_tiff):
    stored = np.arange(6, dtype=np.uint8).reshape(2, 3)
    Image.fromarray(stored).save(tmp_path / "a.tif", tiffinfo={274: 6}, big_tiff=big_tiff)
    assert read_picture(tmp_path / "a.tif", GREY).pixels[..., 0].tolist() == [[3, 0], [4, 1], [5, 2]]


def test_a_geotiff_of_any_size_is_read_by_window(tmp_path):
    import rasterio

    profile = {"tiled": True, "sparse_ok": True, "transform": rasterio.Affine(2, 0, 0, 0, -2, 0), "dtype": "uint8"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 100_000, 100_000, 1, **profile) as file:
        file.write(np.full((1, 10, 10), 77, np.uint8), window=((90_000, 90_010), (80_000, 80_010)))
    picture = read_picture(tmp_path / "a.tif", GREY, window=Window(79_990, 90_000, 20, 10))
    assert picture.pixels[5, :, 0].tolist() == [0] * 10 + [77] * 10

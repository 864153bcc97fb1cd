"""Choosing an image's decoder by its content, whatever its suffix says."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from datamodules.sources.orientation import turn_size
from datamodules.sources.pixels.decoded import Decoded, ImageError
from datamodules.sources.pixels.photos import DECODING_ERRORS, decode_photo, open_photo, orientation_of
from datamodules.sources.record import Window

_SAMPLE_SIDE = 1024
_PNG, _JPEG = b"\x89PNG", b"\xff\xd8"
_GEO_KEYS = 34735
_LABELS = {
    b"IsisCube": "ISIS3",
    b"^QUBE": "ISIS2",
    b"PDS_VERSION_ID": "PDS",
    b"ODL_VERSION_ID": "PDS",
    b"://pds.nasa.gov/pds4/pds/v1": "PDS4",
    b"LBLSIZE": "VICAR",
}
"""What the text at the start of a planetary image, or of its detached label, says of its format."""


def decode(path: Path, bands: tuple[int, ...] | None, window: Window | None, long_side: int | None) -> Decoded:
    if driver := raster_driver(path):
        from datamodules.sources.pixels.rasters import decode_raster

        decoded = decode_raster(path, driver, bands, window, long_side)
    else:
        decoded = decode_photo(path, bands, window, long_side)
    if decoded.valid is not None and decoded.valid.all():
        decoded.valid = None
    return decoded


def sample(path: Path, bands: tuple[int, ...] | None) -> np.ndarray:
    """(N, bands): valid values from all over an image. They are picked, since averaging would narrow their range."""
    if driver := raster_driver(path):
        from datamodules.sources.pixels.rasters import sample_raster

        return sample_raster(path, driver, bands, _SAMPLE_SIDE)
    values = decode_photo(path, bands, None, None).values
    step = max(values.shape) // _SAMPLE_SIDE + 1
    return values[::step, ::step].reshape(-1, values.shape[2])


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as a viewer shows them, from the header."""
    if driver := raster_driver(path):
        from datamodules.sources.pixels.rasters import open_raster

        with open_raster(path, driver) as raster:
            return raster.width, raster.height
    with open_photo(path) as image:
        return turn_size(image.size, orientation_of(image))


def raster_driver(path: Path) -> str | None:
    """The GDAL driver for a file that Pillow would read wrongly or only whole; None for a photo."""
    head = _head(path)
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return None if _is_camera_tiff(path) else "GTiff"
    if head.startswith(_PNG):
        return "PNG" if head[24:25] == b"\x10" else None  # 16 bits a sample
    if head[4:8] == b"jP  ":
        return "JP2OpenJPEG"
    if head.startswith((_JPEG, b"{")):  # A photo's comment, or a labelme file, may quote its source's label.
        return None
    return next((driver for sign, driver in _LABELS.items() if sign in head), None)


def map_driver(path: Path) -> str | None:
    """The GDAL driver for a file that may be on a map. A PNG or a JPEG keeps its system in a file beside it."""
    if (driver := raster_driver(path)) or not path.with_name(f"{path.name}.aux.xml").exists():
        return driver
    head = _head(path)
    return "PNG" if head.startswith(_PNG) else "JPEG" if head.startswith(_JPEG) else None


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise ImageError(path, "there is no such file.")
        with path.open("rb") as file:
            head = file.read(1024)
    except OSError as error:
        raise ImageError(path, f"the file cannot be read: {error.strerror}.") from error
    if not head:
        raise ImageError(path, "the file is empty.")
    return head


def _is_camera_tiff(path: Path) -> bool:
    """Whether an 8-bit TIFF that is on no map has an EXIF turn or position, which GDAL would pass over."""
    from PIL.TiffImagePlugin import BITSPERSAMPLE, ImageFileDirectory_v2, TiffImageFile

    try:
        # The tags come first, alone: Pillow refuses to open an image as large as a map may be.
        with path.open("rb") as file:
            head = file.read(16)
            tags = ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
            file.seek(tags.next)
            tags.load(file)
            from_camera = tags.get(ExifTags.Base.Orientation, 1) != 1 or ExifTags.IFD.GPSInfo in tags
            if not from_camera or _GEO_KEYS in tags or max(tags.get(BITSPERSAMPLE, (1,))) > 8:
                return False
        with TiffImageFile(path):  # Pillow has no mode for some sets of bands.
            return True
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        return True  # and `open_photo` names the limit
    except DECODING_ERRORS:
        return False

"""What can be told of an image before it is decoded."""

from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags

from datamodules.sources.orientation import turn_size
from datamodules.sources.pixels.decoding import image_size, raster_driver
from datamodules.sources.pixels.photos import open_photo, orientation_of, position_of

_CAMERA_TAGS = ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.IFD.GPSInfo
_LARGEST_DECODED_WHOLE = 25_000_000


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]
    """As a viewer shows it."""
    driver: str | None = None
    """GDAL's, if the image is to be read by rows."""
    is_jpeg: bool = False
    from_camera: bool = False
    position: tuple[float, float] | None = None
    """The camera's longitude and latitude."""


def read_header(path: Path) -> Header:
    if driver := raster_driver(path):
        return Header(image_size(path), driver)
    with open_photo(path) as image:
        if image.format == "PNG":  # Pillow would decode all the pixels, to look for EXIF after them.
            image.info.setdefault("exif", b"")
        kind = "JPEG" if image.format == "MPO" else image.format
        orientation, plain = orientation_of(image), not {"progressive", "interlace"} & image.info.keys()
        scrolls = kind in ("PNG", "JPEG") and image.mode in ("L", "LA", "RGB", "RGBA", "P") and orientation == 1
        return Header(
            turn_size(image.size, orientation),
            kind if scrolls and plain and image.width * image.height > _LARGEST_DECODED_WHOLE else None,
            kind == "JPEG",
            any(tag in image.getexif() for tag in _CAMERA_TAGS),
            position_of(image),
        )

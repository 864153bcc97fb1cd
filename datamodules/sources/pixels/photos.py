"""Decoding 8-bit photos with Pillow."""

import base64
import io
import json
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from datamodules.geometry.patch import SHARP, SMOOTH
from datamodules.sources.orientation import ORIENTATIONS, stored_box, turn_pixels, turn_size
from datamodules.sources.pixels.decoded import Decoded, ImageError, check_bands, plan_reading
from datamodules.sources.record import Window

LARGEST_PHOTO = 250_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
_KM_PER_DEGREE = 111.2
DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, struct.error)

# Pillow's own limit is below what a survey camera writes.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, LARGEST_PHOTO)


@contextmanager
def open_photo(path: Path) -> Iterator[Image.Image]:
    """Open an image, or the one inside a labelme file. A failure to decode it, even later, names the file."""
    too_large = f"it has over {LARGEST_PHOTO // 10**6} megapixels. Save it as a GeoTIFF, which is read by window."
    try:
        embedded = path.suffix.lower() == ".json"
        source = io.BytesIO(base64.b64decode(json.loads(path.read_bytes())["imageData"])) if embedded else path
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > LARGEST_PHOTO:
                raise ImageError(path, too_large)
            yield image
    except ImageError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(path, too_large) from error
    except UnidentifiedImageError as error:
        raise ImageError(path, "it is not an image, or its start is damaged.") from error
    except DECODING_ERRORS as error:
        raise ImageError(path, f"the image cannot be decoded: {error}.") from error


def orientation_of(image: Image.Image) -> int:
    # Pillow turns a TIFF itself, and reports the turned size.
    orientation = 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in ORIENTATIONS else 1


def decode_photo(path: Path, bands: tuple[int, ...] | None, window: Window | None, long_side: int | None) -> Decoded:
    with open_photo(path) as image:
        orientation, position = orientation_of(image), position_of(image)
        stored_size, shown_size = image.size, turn_size(image.size, orientation)
        (left, top, width, height), size = plan_reading(path, shown_size, window, long_side)
        box = stored_box((left, top, left + width, top + height), orientation, stored_size)
        # A JPEG decodes at a half, a quarter or an eighth of its size for a fraction of the work.
        scale = max(size) / max(width, height)
        drafted = image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        reduction = drafted[1][2] / stored_size[0] if drafted else 1
        x0, y0, x1, y1 = (float(edge * reduction) for edge in box)

        def fitted(layer: Image.Image, resampling: Image.Resampling) -> np.ndarray:
            # Cropping first keeps a window's cost, and its edge pixels, independent of what lies around it.
            x, y = int(x0), int(y0)
            layer = layer.crop((x, y, math.ceil(x1), math.ceil(y1))) if window else layer
            part = (x0 - x, y0 - y, x1 - x, y1 - y) if window else (x0, y0, x1, y1)
            resized = layer.resize(turn_size(size, orientation), resampling, part)
            return turn_pixels(np.array(resized), orientation)

        colours, alpha = _colours_and_alpha(image)
        values = np.atleast_3d(fitted(colours, SHARP))
        valid = None if alpha is None else fitted(alpha, SMOOTH) > 0
    if bands:
        check_bands(path, bands, values.shape[2])
        values = values[..., np.subtract(bands, 1)]
    map_km = None
    if position:
        map_km = position[0] * _KM_PER_DEGREE * math.cos(math.radians(round(position[1]))), position[1] * _KM_PER_DEGREE
    return Decoded(values, valid, shown_size, orientation, position, map_km)


def _colours_and_alpha(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    if image.mode.startswith(("I", "F")):
        return image.convert("F"), None
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        return image.convert(mode), image.getchannel("A")
    return (image if image.mode == mode else image.convert(mode)), None


def position_of(image: Image.Image) -> tuple[float, float] | None:
    """Longitude and latitude from EXIF. A camera with no fix writes zeros, or nonsense."""

    def degrees(tag: ExifTags.GPS, side: ExifTags.GPS, negative: str) -> float:
        value = sum(float(part) / 60**power for power, part in enumerate(np.atleast_1d(gps[tag])))
        return -abs(value) if str(gps.get(side, "")).upper().startswith(negative) else value

    try:
        gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        lon = degrees(ExifTags.GPS.GPSLongitude, ExifTags.GPS.GPSLongitudeRef, "W")
        lat = degrees(ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLatitudeRef, "S")
    except (*DECODING_ERRORS, ZeroDivisionError):
        return None
    return (lon, lat) if (lon or lat) and abs(lon) <= 180 and abs(lat) <= 90 else None

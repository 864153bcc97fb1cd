"""Decoding TIFFs and other deep or many-band images with rasterio, by window."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from datamodules.geometry.patch import SHARP, SMOOTH, resized_layer
from datamodules.sources.pixels.decoded import Decoded, ImageError, check_bands, plan_reading
from datamodules.sources.record import Window

# ISIS and GDAL fill gaps with values near the ends of float32, often without declaring them.
_FILL_MAGNITUDE = 1e30
_PIXELS_AT_ONCE = 2**24
_SAMPLED_AT_ONCE = 2**19

# Most TIFFs are on no map. `catch_warnings` would not be safe across threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@contextmanager
def open_raster(path: Path, driver: str) -> Iterator[DatasetReader]:
    # GDAL would list the whole folder at each opening, let its cache grow to a share of all memory, and take the
    # lost end of a JPEG for grey.
    settings = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE", "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE"}
    try:
        with (
            rasterio.Env(GDAL_CACHEMAX=128 * 2**20, **settings),
            rasterio.open(path.absolute(), driver=driver) as raster,
        ):
            yield raster
    except (RasterioError, UnicodeError) as error:
        raise ImageError(path, f"the image cannot be decoded: {error.__cause__ or error}") from error


def decode_raster(
    path: Path, driver: str, bands: tuple[int, ...] | None, window: Window | None, long_side: int | None
) -> Decoded:
    with open_raster(path, driver) as raster:
        window, size = plan_reading(path, (raster.width, raster.height), window, long_side)
        bands = bands_of(path, raster, bands)
        # A huge window is thinned on reading, to no less than twice the size wanted, so that memory stays bounded.
        step = min(math.sqrt(window.width * window.height / _PIXELS_AT_ONCE), max(window[2:]) / max(size) / 2)
        shape = tuple(math.ceil(side / max(step, 1)) for side in (window.height, window.width))
        values, valid = read_window(raster, bands, window, shape)
        source_size, map_km = (raster.width, raster.height), _map_km(raster)
    if valid.shape[::-1] != size:
        values, valid = _resize(values, valid, size)
    return Decoded(values, valid, source_size, map_km=map_km)


def sample_raster(path: Path, driver: str, bands: tuple[int, ...] | None, side: int) -> np.ndarray:
    """(N, bands): the valid values on a grid of at most `side` by `side` points."""
    with open_raster(path, driver) as raster, row_cache(raster):
        bands, step = bands_of(path, raster, bands), max(raster.shape) // side + 1
        rows, samples = step * max(_SAMPLED_AT_ONCE // (step * raster.width), 1), []
        for top in range(0, raster.height, rows):
            window = Window(0, top, raster.width, min(rows, raster.height - top))
            values, valid = read_window(raster, bands, window, (-(-window.height // step), -(-window.width // step)))
            samples.append(values[valid])
    return np.concatenate(samples)


def row_cache(raster: DatasetReader) -> rasterio.Env:
    """For reading down a raster: GDAL keeps little more than one row of its blocks, and their masks."""
    pixel_bytes = np.dtype(raster.dtypes[0].replace("complex_int16", "complex64")).itemsize + 1
    block_row = raster.block_shapes[0][0] * (raster.width + raster.block_shapes[0][1]) * raster.count * pixel_bytes
    return rasterio.Env(GDAL_CACHEMAX=block_row + 4 * 2**20)


def bands_of(path: Path, raster: DatasetReader, wanted: tuple[int, ...] | None) -> tuple[int, ...]:
    bands = wanted or _colour_bands(path, raster)
    check_bands(path, bands, raster.count)
    return bands


def _colour_bands(path: Path, raster: DatasetReader) -> tuple[int, ...]:
    tags = list(raster.colorinterp)
    colours = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
    if all(colour in tags for colour in colours):
        return tuple(tags.index(colour) + 1 for colour in colours)
    bands = tuple(band for band, tag in enumerate(tags, 1) if tag != ColorInterp.alpha)
    if len(bands) not in (1, 3):
        raise ImageError(
            path,
            f"it has {len(bands)} bands, and no tags say which are red, green and blue. "
            "Choose with --data.bands, such as '[3,2,1]' or '[1]'; in predict, with --bands.",
        )
    return bands


def read_window(
    raster: DatasetReader, bands: tuple[int, ...], window: Window, shape: tuple[int, ...] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The values, uint8 or float32, and where they are valid. `shape` thins them to a height and a width."""
    shape = shape or (window.height, window.width)
    part = {"window": rasterio.windows.Window(*window), "resampling": Resampling.nearest}
    values = np.moveaxis(raster.read(bands, out_shape=(len(bands), *shape), **part), 0, -1)
    valid = np.ones(shape, bool)
    # Some writers tag a fourth, infrared band as alpha; when the user picks it, it is data.
    alpha_is_data = any(raster.colorinterp[band - 1] == ColorInterp.alpha for band in bands)
    if MaskFlags.all_valid not in raster.mask_flag_enums[bands[0] - 1] and not alpha_is_data:
        valid = raster.read_masks(bands, out_shape=(len(bands), *shape), **part).any(axis=0)
    if raster.colorinterp[bands[0] - 1] == ColorInterp.palette:
        palette = np.array([colour[:3] for _, colour in sorted(raster.colormap(bands[0]).items())], np.uint8)
        values = palette.take(values[..., 0], axis=0, mode="clip")
    elif values.dtype != np.uint8:
        values = np.abs(values) if values.dtype.kind == "c" else values
        if values.dtype.kind == "f":
            valid &= (np.abs(values) < np.float64(_FILL_MAGNITUDE)).all(axis=2)
        values = (values if valid.all() else np.where(valid[..., None], values, 0)).astype(np.float32)
    return values, valid


def _resize(values: np.ndarray, valid: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Resize so that a gap's fill never bleeds into the pixels beside it."""

    def resized(layers: np.ndarray, resampling: Image.Resampling) -> np.ndarray:
        return np.dstack([resized_layer(layer, size, None, resampling) for layer in np.moveaxis(layers, -1, 0)])

    if valid.all():
        return resized(values, SHARP), np.ones(size[::-1], bool)
    weight = resized_layer(valid.astype(np.float32), size)
    means = resized((values * valid[..., None]).astype(np.float32), SMOOTH) / np.maximum(weight, 1e-6)[..., None]
    means = means.round().astype(np.uint8) if values.dtype == np.uint8 else means
    # The sharp filter has negative weights, so it can give no mean of the part of its reach that has data.
    near_gap = np.asarray(Image.fromarray((~valid).astype(np.float32)).resize(size, SHARP)) != 0
    # Any valid value will do for the gaps: it only keeps their fill out of the range that overshoot is held to.
    filled = np.where(valid[..., None], values, values[np.unravel_index(valid.argmax(), valid.shape)])
    return np.where(near_gap[..., None], means, resized(filled, SHARP)), weight > 0.5


def _map_km(raster: DatasetReader) -> tuple[float, float] | None:
    if not raster.crs or not (raster.crs.is_geographic or raster.crs.is_projected):
        return None
    x, y = raster.xy(raster.height // 2, raster.width // 2)
    if raster.crs.is_projected:
        km = raster.crs.linear_units_factor[1] / 1000
        return x * km, y * km
    radius = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+)', raster.crs.to_wkt())
    km = math.radians(float(radius[1]) if radius else 6_371_000) / 1000
    return x * km * math.cos(math.radians(round(y))), y * km

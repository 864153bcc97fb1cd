"""Writing a mask band by band, so that it is never held whole."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from datamodules.sources.georeference import Georeference
from experiments.inference.prediction import Prediction

SKETCH_SIDE = 1280


def write_mask(prediction: Prediction, path: Path) -> np.ndarray:
    """A GeoTIFF for an image on a map, and otherwise a PNG. Gives the probabilities, thinned for the gallery."""
    step, sketch = (max(prediction.size) - 1) // SKETCH_SIDE + 1, []

    def bands() -> Iterator[np.ndarray]:
        top = 0
        for levels in prediction.probability_rows():
            sketch.append(levels[-top % step :: step, ::step].copy())
            top += len(levels)
            yield (levels >= prediction.card.mask_level).view(np.uint8) * np.uint8(255)

    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.partial")
    try:
        if prediction.place:
            _write_geotiff(bands(), prediction.place, draft)
        else:
            _write_png(bands(), prediction.size, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return np.concatenate(sketch)


def _write_png(bands: Iterable[np.ndarray], size: tuple[int, int], path: Path) -> None:
    """Pillow writes only whole images."""
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    with path.open("wb") as file:

        def chunk(kind: bytes, data: bytes) -> None:
            file.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))

        file.write(b"\x89PNG\r\n\x1a\n")
        chunk(b"IHDR", struct.pack(">IIBBBBB", *size, 8, 0, 0, 0, 0))  # 8-bit grey
        for band in bands:
            rows = np.zeros((len(band), size[0] + 1), np.uint8)  # Each starts with its filter: none.
            rows[:, 1:] = band
            if packed := packer.compress(rows.data):
                chunk(b"IDAT", packed)
        chunk(b"IDAT", packer.flush())
        chunk(b"IEND", b"")


def _write_geotiff(bands: Iterable[np.ndarray], place: Georeference, path: Path) -> None:
    import rasterio

    (width, height), top = place.size, 0
    layout = {"compress": "deflate", "zlevel": 1, "blockysize": 16, "bigtiff": "if_safer"}
    # With a sidecar, GDAL might keep the coordinate system under the draft's name.
    with (
        rasterio.Env(GDAL_CACHEMAX=8 * 2**20, GDAL_PAM_ENABLED="NO"),
        rasterio.open(
            path.absolute(), "w", "GTiff", width, height, 1, place.crs, place.transform, "uint8", **layout
        ) as raster,
    ):
        for band in bands:
            raster.write(band[None], window=((top, top + len(band)), (0, width)))
            top += len(band)

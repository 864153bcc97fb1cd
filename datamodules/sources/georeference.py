"""Where a raster's pixels lie on its own body, and how large they are there."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from datamodules.errors import InputError
from datamodules.sources.pixels.decoding import map_driver

if TYPE_CHECKING:
    from affine import Affine
    from rasterio.crs import CRS

_EARTH_RADII = 6.3e6, 6.4e6


@dataclass(frozen=True)
class Georeference:
    """A raster's place on a map. Points are (N, 2) arrays, and NaN where the projection has no answer.

    Pixels are continuous `x, y` from the top-left corner. Positions are degrees east, from −180 to 180, and north:
    WGS 84 on Earth, and elsewhere the raster's own geographic system.
    """

    crs: "CRS"
    transform: "Affine"
    size: tuple[int, int]
    """Width and height."""

    def to_lonlat(self, pixels: np.ndarray) -> np.ndarray:
        lon, lat = _reproject(self.crs, self.geographic, _apply(self.transform, pixels)).T
        return np.where(np.abs(lat[:, None]) <= 90 + 1e-6, np.column_stack([wrapped(lon), lat.clip(-90, 90)]), np.nan)

    def from_lonlat(self, positions: np.ndarray) -> np.ndarray:
        """Pixels. Longitudes may be in any range."""
        lon, lat = np.reshape(positions, (-1, 2)).T
        return self.from_crs(np.column_stack([wrapped(lon), lat]), self.geographic)

    def from_crs(self, points: np.ndarray, crs: "CRS | str") -> np.ndarray:
        """Pixels, from eastings and northings, or longitudes and latitudes, in another system on the same body."""
        from rasterio.crs import CRS
        from rasterio.errors import CRSError

        try:
            crs = CRS.from_user_input(crs)
        except CRSError as error:
            raise InputError(f"{crs} is not a known coordinate system: {error}") from error
        theirs, ours = _radii(crs)[0], self.radii[0]
        if not math.isclose(theirs, ours, rel_tol=0.01):
            raise InputError(
                f"The coordinates are on a body of radius {theirs / 1000:.0f} km, "
                f"but the raster is on one of {ours / 1000:.0f} km."
            )
        on_map = _reproject(crs, self.crs, points)
        if self._turn:  # The raster may run from 0 to 360, or across 180.
            middle = _apply(self.transform, np.divide(self.size, 2))[0, 0]
            on_map[:, 0] = middle + wrapped(on_map[:, 0] - middle, self._turn)
        return _apply(~self.transform, on_map)

    def jacobian(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2, 2): metres on the ground, east and north (rows), for a step of one pixel in x and in y (columns).

        A circle of radius r on the ground reaches r × the norm of each row of the inverse, in x and in y.
        """
        pixels = np.reshape(pixels, (-1, 1, 2)).astype(float)
        # Differences in space, unlike those of longitude, hold at a pole and across 180.
        around = self.to_lonlat(pixels + np.array([[0, 0], [0.25, 0], [0, 0.25], [-0.25, 0], [0, -0.25]]))
        space = self._in_space(around).reshape(-1, 5, 3)
        lon, lat = np.radians(around[::5]).T
        east = np.column_stack([-np.sin(lon), np.cos(lon), np.zeros_like(lon)])
        north = np.column_stack([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)])
        return np.einsum("ngs,nps->ngp", np.stack([east, north], 1), (space[:, 1:3] - space[:, 3:]) * 2)

    def pixel_areas(self, pixels: np.ndarray) -> np.ndarray:
        """(N,): square metres of ground in one pixel."""
        steps = self.jacobian(pixels)
        return np.abs(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])

    def pixel_sides(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2): metres of ground across a pixel and down it."""
        return np.asarray(np.linalg.norm(self.jacobian(pixels), axis=1))

    @cached_property
    def metres_per_pixel(self) -> float:
        """The side of a square with a pixel's ground area, at the raster's middle."""
        return float(np.sqrt(self.pixel_areas(np.divide(self.size, 2))[0]))

    @cached_property
    def radii(self) -> tuple[float, float]:
        """The body's equatorial and polar radius, in metres."""
        return _radii(self.crs)

    @property
    def on_earth(self) -> bool:
        return _EARTH_RADII[0] < self.radii[0] < _EARTH_RADII[1]

    @cached_property
    def geographic(self) -> "CRS":
        """The system of the longitudes and latitudes."""
        from rasterio.crs import CRS

        return CRS.from_epsg(4326) if self.on_earth else CRS.from_dict(_base(self.crs))

    @property
    def pixels_in_a_turn(self) -> np.ndarray | None:
        """The step in x and y after which a cylindrical map repeats itself."""
        return np.array([(~self.transform).a, (~self.transform).d]) * self._turn if self._turn else None

    @cached_property
    def _turn(self) -> float | None:
        """How far x advances in 360° of longitude, on a map whose meridians are upright and evenly spaced."""
        if self.crs.is_geographic:
            return math.tau / self.crs.units_factor[1]
        grid = np.array([[lon, lat] for lat in (10, 50) for lon in (11, 12, 13)], float)
        low, high = _reproject(self.geographic, self.crs, grid)[:, 0].reshape(2, 3)
        # The map's own edge may fall in one of the two steps.
        return 360 * float(np.abs(np.diff(low)).min()) if np.allclose(low, high, rtol=0, atol=0.01) else None

    def _in_space(self, positions: np.ndarray) -> np.ndarray:
        (lon, lat), (equatorial, polar) = np.radians(positions).T, self.radii
        normal = equatorial**2 / np.hypot(equatorial * np.cos(lat), polar * np.sin(lat))
        ring = normal * np.cos(lat)
        height = normal * (polar / equatorial) ** 2 * np.sin(lat)
        return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), height])


def read_georeference(path: Path | str) -> Georeference | None:
    """None for an image that is on no map. A plain photo does not load GDAL."""
    if not (driver := map_driver(Path(path))):
        return None
    from datamodules.sources.pixels.rasters import open_raster

    with open_raster(Path(path), driver) as raster:
        crs, transform = raster.crs, raster.transform
        if not crs or not (crs.is_geographic or crs.is_projected) or transform.is_identity or transform.is_degenerate:
            return None
        return Georeference(crs, transform, (raster.width, raster.height))


def wrapped(angles: np.ndarray, turn: float = 360.0) -> np.ndarray:
    """Within half a turn of zero."""
    return angles - turn * np.round(angles / turn)


def _apply(transform: "Affine", points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(transform[:6], (2, 3))
    return np.reshape(points, (-1, 2)) @ matrix[:, :2].T + matrix[:, 2]


def _reproject(source: "CRS", target: "CRS", points: np.ndarray) -> np.ndarray:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    result = np.array(points, float).reshape(-1, 2)
    known = np.isfinite(result).all(axis=1)
    if source != target and known.any():
        try:
            result[known] = np.transpose(transform(source, target, *result[known].T))
        except CPLE_BaseError:  # One point outside the projection fails them all.
            if len(result) == 1:
                return np.full((1, 2), np.nan)
            return np.concatenate([_reproject(source, target, half) for half in np.array_split(result, 2)])
    return np.where(np.isfinite(result).all(axis=1, keepdims=True), result, np.nan)


def _base(crs: "CRS") -> dict[str, Any]:
    """The geographic system under a projection, a datum shift or a height, as PROJJSON."""
    system = crs.to_dict(projjson=True)
    while inner := system.get("base_crs") or system.get("source_crs") or system.get("components", [None])[0]:
        system = inner
    return {"type": "GeographicCRS"} | system


def _radii(crs: "CRS") -> tuple[float, float]:
    base = _base(crs)
    shape = (base.get("datum") or base.get("datum_ensemble") or {}).get("ellipsoid")
    if not shape:
        raise InputError(f"The coordinate system {base.get('name')} is tied to no planet or moon.")

    def metres(length: Any) -> float:
        return length["value"] * length["unit"]["conversion_factor"] if isinstance(length, dict) else float(length)

    equatorial = metres(shape.get("radius") or shape["semi_major_axis"])
    if flattening := shape.get("inverse_flattening"):
        return equatorial, equatorial * (1 - 1 / flattening)
    return equatorial, metres(shape.get("semi_minor_axis", equatorial))

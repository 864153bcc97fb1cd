"""What is near what on a planet. Directions from its centre hold at the poles and across longitude 180."""

from collections.abc import Iterator

import numpy as np

from datamodules.sources.formats.map_labels import MapLabels
from datamodules.sources.georeference import Georeference
from datamodules.sources.record import Window

_GRID = 9


def directions(positions: np.ndarray) -> np.ndarray:
    """(N, 2) degrees -> (N, 3) unit vectors."""
    lon, lat = np.radians(positions).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def outline_of(place: Georeference, window: Window | None = None) -> np.ndarray:
    """The positions of a grid over the raster or its window, edges included, where the projection has them."""
    left, top, width, height = window or (0, 0, *place.size)
    steps = np.linspace(0, 1, _GRID)
    positions = place.to_lonlat(np.dstack(np.meshgrid(left + steps * width, top + steps * height)))
    return positions[np.isfinite(positions).all(1)]


def ball_around(positions: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre and a radius, in radii of the body, that hold the grid of `outline_of` and all between."""
    if len(positions) < _GRID**2:  # The map shows the body's limb.
        return np.zeros(3), 2.0
    points = directions(positions)
    return points.mean(0), 1.2 * float(np.linalg.norm(points - points.mean(0), axis=1).max())


def describe_extent(points: np.ndarray) -> str:
    if not len(points):
        return "no ground"
    (x0, y0), (x1, y1) = points.min(0), points.max(0)
    return f"x {x0:.7g} to {x1:.7g}, y {y0:.7g} to {y1:.7g}"


class ObjectIndex:
    """The objects of all files, so that each of thousands of rasters looks only at those near it."""

    def __init__(self, files: list[MapLabels], body: Georeference) -> None:
        from scipy.spatial import KDTree

        self.starts = np.cumsum([0, *(len(labels.points) for labels in files)])
        """The number of each file's first object."""
        points, reaches = map(np.concatenate, zip(*(_balls(labels, body.radii[0]) for labels in files), strict=True))
        self._numbers = np.flatnonzero(np.isfinite(points).all(1))
        self._reaches = np.nan_to_num(reaches[self._numbers])
        self._tree = KDTree(points[self._numbers], balanced_tree=False)

    def near(self, place: Georeference) -> Iterator[tuple[int, np.ndarray]]:
        """Each file's number, and its rows that may show on this raster."""
        centre, radius = ball_around(outline_of(place))
        near = np.sort(np.array(self._tree.query_ball_point(centre, radius + self._reaches.max(initial=0)), int))
        near = self._numbers[
            near[np.linalg.norm(self._tree.data[near] - centre, axis=1) <= radius + self._reaches[near]]
        ]
        files = np.searchsorted(self.starts, near, "right") - 1
        for file in np.unique(files).tolist():
            yield file, near[files == file] - self.starts[file]


def _balls(labels: MapLabels, body_radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Each object's direction, and how far it reaches from there."""
    outlines = {row: np.concatenate(feature.rings) for row, feature in labels.features.items() if feature.rings}
    points = np.concatenate([labels.points, *outlines.values()])
    if labels.crs:
        from rasterio import Affine
        from rasterio.crs import CRS

        points = Georeference(CRS.from_user_input(labels.crs), Affine.identity(), (1, 1)).to_lonlat(points)
    anchors, corners = np.split(directions(points), [len(labels.points)])
    reaches = np.nan_to_num(labels.diameters) * 500 / body_radius
    rows = np.repeat(np.array(list(outlines), int), [len(outline) for outline in outlines.values()])
    np.fmax.at(reaches, rows, np.linalg.norm(corners - anchors[rows], axis=1))
    return anchors, reaches

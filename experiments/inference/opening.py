"""An image that is ready to be searched: decoded if it is small, and otherwise only planned."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.patch import Patch
from datamodules.sources.georeference import Georeference, read_georeference
from datamodules.sources.images import Picture, read_picture
from datamodules.sources.pixels.decoded import plan_reading
from datamodules.sources.pixels.decoding import map_driver
from datamodules.sources.pixels.header import Header, read_header
from experiments.extras import import_extra
from experiments.inference.planning import UNSTRETCHED, Plan, plan_for

DECODED_AHEAD = 2**21
"""The most pixels of a picture that waits in memory for its turn."""
Item = TypeVar("Item")


@dataclass(eq=False)
class Opened:
    path: Path
    card: Card
    header: Header
    place: Georeference | None
    plan: Plan
    size: tuple[int, int]
    """As the network will see it."""
    notes: list[str] = field(default_factory=list)
    picture: Picture | None = None

    @property
    def source_size(self) -> tuple[int, int]:
        return self.picture.source_size if self.picture else self.header.size

    @property
    def is_tiled(self) -> bool:
        return max(self.size) > self.card.framing.image_size or self.plan.stretch != UNSTRETCHED

    @property
    def scrolls(self) -> bool:
        """Its rows are read as they are needed, and it is never held whole."""
        return self.picture is None and self.header.driver is not None

    def decode(self) -> Picture:
        if self.picture is None:
            self.picture = read_picture(self.path, self.card.pixels, long_side=max(self.size))
            self.size = self.picture.pixels.shape[1], self.picture.pixels.shape[0]
            self.notes += filter(None, [self.picture.note])
        return self.picture

    def rows(self, ranges: list[tuple[int, int]]) -> Iterator[Patch]:
        if not self.scrolls:
            return Patch(self.decode().pixels, self.decode().valid).rows(ranges)
        from datamodules.sources.pixels.scrolling import scroll

        return _one_ahead(scroll(self.path, str(self.header.driver), self.card.pixels, self.size, ranges))


def open_image(path: Path, card: Card, tile: bool | None, scale: float | None) -> Opened:
    """Safe across threads."""
    if map_driver(path):
        import_extra("rasterio", "rasterio")
    header, place = read_header(path), read_georeference(path)
    plan = plan_for(card, header, place, tile, scale)
    size = plan_reading(path, header.size, None, plan.long_side)[1]
    image = Opened(path, card, header, place, plan, size, list(plan.notes))
    pixels = max(size[0] * size[1], header.size[0] * header.size[1] if header.driver else 0)
    if pixels <= DECODED_AHEAD or not image.is_tiled:
        image.decode()
    elif header.driver:
        import_extra("rasterio", "rasterio")
        from datamodules.sources.pixels.scrolling import scroll_note

        try:
            image.notes += filter(None, [scroll_note(path, header.driver, card.pixels)])
        except InputError:
            if not header.is_jpeg:
                raise
            # Some cameras leave stray bytes in the header. libjpeg reports only its first complaint, so to let that
            # one pass would hide a lost end too. Pillow tells them apart.
            image.header = replace(header, driver=None)
    return image


def _one_ahead(items: Generator[Item, None, None]) -> Iterator[Item]:
    """Makes each item while the last is in use. All on one thread, to which GDAL ties its settings."""
    with ThreadPoolExecutor(1) as pool:
        try:
            coming = pool.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = pool.submit(next, items, None)
                yield item
        finally:
            pool.submit(items.close)

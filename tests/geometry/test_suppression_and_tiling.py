import tracemalloc

import numpy as np
import pytest
import torch
from scipy import ndimage
from torchvision.ops import batched_nms

from datamodules.geometry.discs import split_into_boxes
from datamodules.geometry.found import Found
from datamodules.geometry.framing import Framing
from datamodules.geometry.outlines import with_outlines
from datamodules.geometry.scanning import scan
from datamodules.geometry.suppression import suppress
from datamodules.geometry.tiling import blended, merge, spans_of, tiles_of
from datamodules.sources.images import Picture


def grid(width, height, size):
    return [tile for row in spans_of(height, size) for tile in tiles_of(row, spans_of(width, size))]


@pytest.mark.parametrize("seed", range(20))
def test_suppression_keeps_what_torchvision_keeps(seed):
    random = np.random.default_rng(seed)
    count, limit = random.integers(1, 400), random.uniform(0.2, 0.8)
    corners = random.uniform(-20, 100, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(5, 60, (count, 2))]).astype(np.float32)
    scores, labels = np.sort(random.random(count).astype(np.float32))[::-1].copy(), random.integers(3, size=count)
    expected = batched_nms(*map(torch.from_numpy, (boxes + 20, scores, labels)), limit)
    assert suppress(boxes, scores, labels, limit)[0].tolist() == sorted(expected.tolist())


def test_a_kept_box_is_the_mean_of_its_supporters_by_squared_score():
    boxes = np.array([[0, 0, 20, 20], [0, 0, 25, 20], [50, 0, 70, 20]], np.float32)
    kept, voted = suppress(boxes, np.array([0.8, 0.4, 0.3]), np.zeros(3, int), 0.55)
    assert kept.tolist() == [0, 2]
    np.testing.assert_allclose(voted, [[0, 0, 21, 20], [50, 0, 70, 20]], atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_cores_cover_every_pixel_once_from_inside_their_tiles(seed):
    width, height = np.random.default_rng(seed).integers(1, 500, 2).tolist()
    covered = np.zeros((height, width), int)
    for (left, top, right, bottom), core in grid(width, height, 96):
        assert 0 <= left <= core[0] < core[2] <= right <= min(width, left + 96)
        assert 0 <= top <= core[1] < core[3] <= bottom <= min(height, top + 96)
        covered[core[1] : core[3], core[0] : core[2]] += 1
    assert (covered == 1).all()


def sees_white(images):
    """A perfect network: a box around each white region that it is shown."""
    boxes, scores = np.zeros((len(images), 500, 4), np.float32), np.zeros((len(images), 500, 1), np.float32)
    for row, image in enumerate(images):
        for slot, (rows, columns) in enumerate(ndimage.find_objects(ndimage.label(image[..., 0] == 255)[0])):
            boxes[row, slot], scores[row, slot] = (columns.start, rows.start, columns.stop, rows.stop), 0.9
    return {"boxes": boxes, "scores": scores, "mask": (images[..., 0] == 255).astype(np.float32)}


def painted(width, height, boxes):
    pixels = np.zeros((height, width, 1), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 255
    return Picture(pixels, None, (width, height))


@pytest.mark.parametrize("seed", range(20))
def test_a_tiled_picture_gives_each_object_once_and_a_mask_with_no_seam(seed):
    random = np.random.default_rng(seed)
    corners = np.array([(x, y) for x in range(0, 360, 40) for y in range(0, 280, 40)]) + random.integers(0, 8, (63, 2))
    boxes = np.hstack([corners, corners + random.integers(6, 31, (63, 2))])
    picture = painted(365, 290, boxes)
    (found,) = scan(sees_white, [picture], Framing(128, None), 0.55)
    assert sorted(found.boxes.round().tolist()) == sorted(boxes.tolist())
    assert np.array_equal(found.mask, picture.pixels[..., 0])


def test_an_object_longer_than_the_overlap_is_joined_from_its_pieces():
    (found,) = scan(sees_white, [painted(224, 100, [(60, 40, 170, 50)])], Framing(128, None), 0.55)
    assert found.boxes.tolist() == [[60, 40, 170, 50]]


@pytest.mark.parametrize("seed", range(10))
def test_an_object_larger_than_a_tile_comes_once_from_a_coarser_level(seed):
    random = np.random.default_rng(seed)
    corner = random.integers(30, 100, 2)
    large, small = [*corner, *(corner + random.integers(150, 600, 2))], [5, 5, 17, 19]
    (found,) = scan(sees_white, [painted(750, 720, [large, small])], Framing(128, None), 0.55)
    assert len(found.boxes) == 2 and small in found.boxes.tolist()
    np.testing.assert_allclose(found.boxes.max(0), large, atol=9)


def test_two_sure_pieces_of_one_object_are_redrawn_as_one_box():
    views = ([100, 40, 128, 60], 0.9), ([100, 40, 220, 60], 0.6), ([192, 40, 220, 60], 0.8)
    parts = [Found(np.float32([box]), np.float32([score]), np.zeros(1, int)) for box, score in views]
    found = merge(grid(320, 100, 128), parts, 0.55)
    assert found.boxes.tolist() == [[100, 40, 220, 60]] and found.scores.tolist() == pytest.approx([0.9])


def test_close_neighbours_on_a_seam_stay_two():
    boxes = [[100, 40, 111, 60], [113, 40, 124, 60]]
    (found,) = scan(sees_white, [painted(224, 100, boxes)], Framing(128, None), 0.55)
    assert sorted(found.boxes.tolist()) == boxes


def test_tiles_that_disagree_fade_into_each_other():
    masks = [np.full((128, 1), level, np.uint8) for level in (0, 160, 0)]
    joined = np.concatenate(list(blended(masks, spans_of(320, 128))))[:, 0].astype(int)
    assert (len(joined), joined[0], joined[160], np.abs(np.diff(joined)).max()) == (320, 0, 160, 10)


def test_tiles_without_data_are_not_shown():
    picture, shown = painted(1000, 128, [(10, 10, 20, 30)]), []
    picture.valid = np.tile(np.arange(1000) < 60, (128, 1))
    (found,) = scan(lambda images: shown.extend(images) or sees_white(images), [picture], Framing(128, None), 0.55)
    assert len(shown) == 4  # One a level, and one to learn what the network gives.
    assert len(found.boxes) == 1 and np.array_equal(found.mask, picture.pixels[..., 0])


@pytest.mark.parametrize("seed", range(5))
def test_objects_above_a_threshold_do_not_depend_on_the_candidates_passed_over(seed):
    def guesses(images):
        random = np.random.default_rng([seed, int(images.sum()) % 1000])
        corners = random.uniform(0, 100, (len(images), 1500, 2))
        boxes = np.concatenate([corners, corners + random.uniform(20, 28, corners.shape)], -1)
        return {"boxes": boxes.astype(np.float32), "scores": random.random((len(images), 1500, 2), np.float32) ** 9}

    picture = painted(128, 128, [])
    quick, full = (scan(guesses, [picture], Framing(128, None), 0.55, least)[0].above(0.5) for least in (0.5, 0.001))
    assert len(full.boxes) > 10
    np.testing.assert_allclose(quick.boxes, full.boxes, atol=1e-4)


def test_merging_needs_memory_in_step_with_the_scene():
    def peak(height):
        random, tiles = np.random.default_rng(0), grid(256, height, 128)
        corners = [random.uniform(0, 108, (100, 2)) + tile.region[:2] for tile in tiles]
        parts = [Found(np.hstack([each, each + 20]), np.linspace(1, 0.1, 100), np.zeros(100, int)) for each in corners]
        tracemalloc.start()
        merge(tiles, parts, 0.55)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(8000) < 12 * peak(1000)


def test_400_objects_are_all_found():
    boxes = [(x, y, x + 6, y + 6) for x in range(0, 200, 10) for y in range(0, 200, 10)]
    assert len(scan(sees_white, [painted(200, 200, boxes)], Framing(224, None), 0.55)[0].boxes) == 400


def test_boxes_return_to_the_source_and_avoid_pixels_without_data():
    picture = painted(100, 50, [(10, 10, 20, 30), (70, 10, 90, 30)])
    picture.source_size, picture.valid = (400, 200), np.tile(np.arange(100) < 60, (50, 1))
    assert scan(sees_white, [picture], Framing(128, 100), 0.55)[0].boxes.tolist() == [[40, 40, 80, 120]]


def test_touching_discs_are_split_and_an_ellipse_is_left_whole():
    y, x = np.mgrid[:100, :200] + 0.5
    mask = (np.hypot(x - 40, y - 50) < 20) | (np.hypot(x - 66, y - 50) < 12) | (np.hypot((x - 150) / 2, y - 50) < 15)
    expected = [[20, 30, 60, 70], [54, 38, 78, 62], [120, 35, 180, 65]]
    np.testing.assert_allclose(sorted(split_into_boxes(mask).tolist()), expected, atol=1.5)


def test_a_crater_fills_its_ellipse_in_the_mask():
    found = Found(np.array([[10, 20, 70, 60]], np.float32), np.array([1.0]), np.zeros(1, int))
    mask = with_outlines(np.full((80, 80), 100, np.uint8), found)
    assert (int(mask[40, 40]), int(mask[21, 11])) == pytest.approx((193, 40), abs=1)
    assert (mask > 100).sum() == pytest.approx(np.pi * 30 * 20, rel=0.02)

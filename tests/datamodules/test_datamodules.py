import numpy as np
import pytest
import torch
from PIL import Image

from datamodules import BridgeDataModule, CraterDataModule, InputError, NestDataModule
from datamodules.card import Card
from datamodules.geometry.framing import Framing
from datamodules.loading import EpochSampler
from datamodules.sources.images import PixelRule
from datamodules.sources.masks import read_mask
from datamodules.sources.record import Record
from datamodules.sources.writers import write_labels
from tests.sources.sets import raster


def first_batch(data):
    torch.manual_seed(0)
    return data.on_after_batch_transfer(next(iter(data.train_dataloader())), 0)


def test_pictures_leave_the_loader_as_uint8_and_validation_is_untouched(scenes):
    data = NestDataModule(scenes["nest"], image_size=128)
    assert next(iter(data.train_dataloader())).images.dtype == torch.uint8
    held = data.on_after_batch_transfer(next(iter(data.val_dataloader())), 0)
    for sample in held.samples.values():
        assert np.array_equal(sample.pixels, Image.open(sample.record.path))


@pytest.mark.parametrize(("cap", "held"), [(0, 0), (4 * 5.5 * 128 * 128 * 3 / 1e9, 5)])
def test_past_the_cap_images_come_from_disk_and_give_the_same_batch(scenes, cap, held):
    capped = NestDataModule(scenes["nest"], image_size=128, cache_gb=cap)
    assert torch.equal(first_batch(capped).images, first_batch(NestDataModule(scenes["nest"], image_size=128)).images)
    assert len(capped.samples("train").held) + len(capped.samples("val").held) == held


def test_an_image_is_decoded_once(scenes, monkeypatch):
    data, loaded = NestDataModule(scenes["nest"], image_size=64), []
    load = data.load
    monkeypatch.setattr(data, "load_record", lambda record, **_: loaded.append(record.name) or load(record))
    for _ in range(2):
        list(data.train_dataloader())
    assert sorted(loaded) == sorted(record.name for record in data.records("train"))


def test_ranks_share_out_every_image_in_whole_batches(scenes):
    data = NestDataModule(scenes["nest"], image_size=128)
    records = data.records("train")[:17]
    shares = [[index for index, _ in EpochSampler(records, data.framing, 4, 0, rank, 2)] for rank in (0, 1)]
    assert [len(share) for share in shares] == [12, 12] and {*shares[0], *shares[1]} == set(range(17))


def test_tiny_objects_enlarge_the_scale_and_training_takes_windows(tmp_path):
    random, records = np.random.default_rng(0), []
    for index in range(5):
        pixels, (x, y) = random.integers(0, 100, (600, 800, 3), np.uint8), random.integers(0, 560, 2)
        pixels[y : y + 32, x : x + 32] = 255
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
        box = np.array([[x, y, x + 32, y + 32]], np.float32)
        records.append(Record(tmp_path, f"{index}.png", 800, 600, box, np.zeros(1, int), np.zeros(1, bool)))
    write_labels(records, ["hut"], "voc", tmp_path)
    data = BridgeDataModule(tmp_path, image_size=128)
    assert (data.framing.image_size, data.framing.long_side) == (128, 400)  # where 32 px become 16
    stack = next(iter(data.train_dataloader()))
    assert stack.images.shape[1:3] == (130, 130) and any(len(objects.boxes) for objects in stack.objects)
    for image, objects in zip(stack.images, stack.objects, strict=True):
        for left, top, right, bottom in objects.boxes.clip(0, 128).round().astype(int):
            assert (image[top + 3 : bottom, left + 3 : right][:-1, :-1] > 200).all()


def test_masks_alone_give_grey_pictures_and_single_craters(scenes, tmp_path):
    outlined = CraterDataModule(scenes["crater"], image_size=128)
    for folder in "images", "masks":
        (tmp_path / folder).mkdir()
    for record in outlined.labelled.records:
        Image.open(record.path).save(tmp_path / "images" / f"{record.path.stem}.png")
        Image.fromarray(read_mask(record) * 255).save(tmp_path / "masks" / f"{record.path.stem}.png")
    masked = CraterDataModule(tmp_path, image_size=128)
    split_out = sum(len(masked.load(record).objects.boxes) for record in masked.labelled.records)
    assert 0.7 < split_out / sum(len(record.boxes) for record in outlined.labelled.records) < 1.1
    batch = first_batch(masked)
    assert batch.images.shape[1] == 1 and batch.present.any() and batch.masks.any()


def test_score_groups_name_images_by_path_name_or_stem(scenes, tmp_path):
    first, second = NestDataModule(scenes["nest"]).labelled.records[:2]
    table = tmp_path / "groups.csv"
    table.write_text(
        f"Group;Image\r\n云;{first.path.stem}\r\n云;{second.name}\r\nlong;{second.path.name}\r\nLONG ;{second.name}",
        "utf-8-sig",
    )
    assert NestDataModule(scenes["nest"], score_groups=table).groups == {
        "云": {first.name, second.name},
        "long": {second.name},
    }
    table.write_text("image,group\nnowhere.jpg,long\n")
    with pytest.raises(InputError, match=r"line 2: 'nowhere\.jpg'"):
        NestDataModule(scenes["nest"], score_groups=table).groups  # noqa: B018


def test_a_set_is_scored_on_the_bands_that_the_user_names(tmp_path):
    for name in "ab":
        raster(tmp_path / f"{name}.tif", np.stack([np.full((64, 64), 10 * band, np.uint8) for band in range(1, 7)]))
        (tmp_path / f"{name}.txt").write_text("0 0.5 0.5 0.3 0.3")
    (tmp_path / "classes.txt").write_text("bridge")
    data = BridgeDataModule(tmp_path, bands=[6, 4, 2])
    data.follow(Card("bridge", ["bridge"], PixelRule(3, (1, 2, 3)), Framing(64, 64), 0.5), None, scoring=True)
    assert data.samples("val").get([0])[0].pixels[9, 9].tolist() == [60, 40, 20]

"""Several real processes, on the CPU over gloo, and the signals that a cluster sends them."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch

from tests.experiments.processes import nodes, run_ranks, srun

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs fork and signals")
TINY = "--preset demo --data.image_size 64 --data.batch_size 4 --trainer.accelerator cpu".split()  # noqa: SIM905
SMALL_UNET = "--model.architecture", "unet", "--model.p", 16


def assert_same_weights(first, second):
    first, second = (torch.load(folder / "last.ckpt") for folder in (first, second))
    torch.testing.assert_close(first["state_dict"], second["state_dict"], atol=0, rtol=0)


def seen_by(folder, rank):
    return [line.split() for line in (folder / f"rank{rank}.seen").read_text().splitlines()]


def test_a_run_that_is_killed_ends_with_the_weights_of_one_left_alone(cli, scenes, tmp_path):
    command = "crater", "fit", "--data.root", scenes["crater"], *TINY, *SMALL_UNET, "--trainer.max_epochs", 2
    command += "--trainer.limit_train_batches", 4, "--trainer.limit_val_batches", 1, "--trainer.val_check_interval", 0.5
    assert cli(*command, "--run_dir", "whole")[0] == 0
    statuses, _ = run_ranks(tmp_path, [{}], *command, "--run_dir", "cut", signals={0: (signal.SIGKILL, 7)})
    assert statuses == [-signal.SIGKILL] and torch.load("cut/last.ckpt")["global_step"] == 6
    (tmp_path / "cut/.last.ckpt.1.partial").touch()
    assert cli("crater", "fit", "--ckpt_path", "cut/last.ckpt")[0] == 0
    assert_same_weights(tmp_path / "whole", tmp_path / "cut")
    assert not list((tmp_path / "cut").glob(".*"))


def test_slurm_requeues_a_pruned_run_and_the_same_command_continues_it(scenes, tmp_path):
    scontrol = tmp_path / "scontrol"
    scontrol.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/asked"\n')
    scontrol.chmod(0o755)
    command = "bridge", "fit", "--data.root", scenes["bridge"], *TINY, "--pruning.p", 4, "--trainer.max_epochs", 2
    command += "--model.lr", 0.003, "--model.schedule", "cosine"

    # Only the second rank hears it, in the middle of an epoch.
    statuses, printed = run_ranks(tmp_path, srun(2, PATH=str(tmp_path)), *command, signals={1: (signal.SIGUSR1, 3)})
    assert statuses == [128 + signal.SIGUSR1, 0] and "Traceback" not in printed
    assert (tmp_path / "asked").read_text() == "requeue 4711\n"
    assert run_ranks(tmp_path, srun(2, SLURM_RESTART_COUNT="1"), *command)[0] == [0, 0]

    (run,) = (tmp_path / "runs/bridge").iterdir()
    first, second = seen_by(tmp_path, 0), seen_by(tmp_path, 1)
    assert [int(step) for step, *_ in first] == [0, 1, 2, 3, 4, 5] and (run / "summary.json").exists()
    assert len({images for _, images, _ in first + second}) == 12
    with (run / "metrics.csv").open() as file:
        rates = [float(row["lr"]) for row in csv.DictReader(file)]
    assert 0.003 < max(rates) <= 0.003 * 2**0.5


def test_two_nodes_with_no_objects_on_one_and_one_validation_image_between_them(scenes, tmp_path):
    root = shutil.copytree(scenes["nest"], tmp_path / "set")
    labelled = [path.stem for path in sorted(root.rglob("*.xml")) if "<object>" in path.read_text()]
    for path in root.rglob("*.*"):
        if path.stem not in labelled[:3] and path.suffix in (".xml", ".jpg"):
            path.unlink()
    (blank,) = root.rglob(f"{labelled[0]}.xml")
    text = blank.read_text()
    blank.write_text(text[: text.index("<object>")] + "</annotation>")
    images = sorted(path.relative_to(root).as_posix() for path in root.rglob("*.jpg"))
    (tmp_path / "split.csv").write_text("image,split\n{},train\n{},train\n{},val\n".format(*images))
    command = "nest", "fit", "--data.root", root, *TINY, "--data.batch_size", 1, "--data.split_file", "split.csv"
    statuses, printed = run_ranks(tmp_path, nodes(2), *command, "--trainer.num_nodes", 2, "--trainer.max_epochs", 2)
    assert statuses == [0, 0], printed
    (run,) = (tmp_path / "runs/nest").iterdir()
    assert json.loads((run / "summary.json").read_text())["images"] == 1
    assert "0" in [objects for rank in (0, 1) for *_, objects in seen_by(tmp_path, rank)]


def test_torchrun_trains_one_network_which_scores_alike_on_one_two_and_three_ranks(scenes, tmp_path):
    options = "--data.root", scenes["crater"], *TINY, *SMALL_UNET, "--data.image_size", 128, "--trainer.max_epochs", 1
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    command = *torchrun, "--nproc-per-node=2", "-m", "experiments.crater", "fit", *options, "--data.val_fraction", 0.17
    subprocess.run([*map(str, command), "--run_dir", "run"], cwd=tmp_path, check=True, timeout=300)
    last, alone = torch.load(tmp_path / "run/last.ckpt"), json.loads((tmp_path / "run/summary.json").read_text())
    assert last["global_step"] == 4  # 25 images in batches of 2 × 4

    score = "crater", "validate", "--ckpt_path", "run/best.ckpt", "--trainer.accelerator", "cpu", "--run_dir", "three"
    assert run_ranks(tmp_path, srun(3), *score)[0] == [0, 0, 0]
    three = json.loads((tmp_path / "three/summary.json").read_text())
    assert alone["images"] == three["images"] == 5 and alone["score"] > 0
    assert three["val"] == pytest.approx(alone["val"], abs=1e-5)
    assert last["callbacks"]["RunCheckpoints"]["best_score"] == pytest.approx(alone["score"], abs=1e-5)


def test_a_checkpoint_that_cannot_be_written_stops_all_ranks_with_one_message(scenes, tmp_path):
    command = "crater", "fit", "--data.root", scenes["crater"], *TINY, *SMALL_UNET, "--trainer.max_steps", 2
    assert run_ranks(tmp_path, [{}], *command, "--run_dir", "a", signals={0: (signal.SIGTERM, 0)})[0] == [143]
    before = (tmp_path / "a/last.ckpt").read_bytes()
    (tmp_path / "a/best.ckpt/in the way").mkdir(parents=True)
    statuses, printed = run_ranks(tmp_path, srun(2), "crater", "fit", "--ckpt_path", "a/last.ckpt")
    assert statuses == [2, 0] and printed.count("best.ckpt could not be written") == 1 and "Traceback" not in printed
    assert (tmp_path / "a/last.ckpt").read_bytes() == before


def test_two_ranks_score_a_fine_tunes_start_as_one_does(cli, scenes, tmp_path):
    options = "--data.root", scenes["crater"], *TINY, *SMALL_UNET, "--data.image_size", 128, "--trainer.max_steps", 1
    assert cli("crater", "fit", *options, "--run_dir", "a")[0] == 0
    command = "crater", "fit", *options, "--init_from", "a/best.ckpt", "--run_dir", "b"
    # An epoch is six batches on one rank, and three on two.
    too_seldom = "--trainer.val_check_interval", 5, "--trainer.check_val_every_n_epoch", 1
    statuses, printed = run_ranks(tmp_path, srun(2), *command, *too_seldom)
    assert statuses == [2, 2] and "longer than an epoch" in printed
    statuses, printed = run_ranks(tmp_path, srun(2), *command)
    assert statuses == [0, 0], printed
    with (tmp_path / "b/metrics.csv").open() as file:
        start = float(next(csv.DictReader(file))["val_pixel_f1"])
    assert 0 < start == pytest.approx(json.loads((tmp_path / "a/summary.json").read_text())["score"], abs=1e-5)


def test_nodes_with_unlike_sets_are_refused(scenes, tmp_path):
    homes = [tmp_path / "one", tmp_path / "two"]
    for home in homes:
        shutil.copytree(scenes["crater"], home / "set")
    for path in list(homes[1].rglob(min(homes[1].rglob("*.jpg")).stem + ".*")):
        path.unlink()
    environments = [node | {"HOME": str(home)} for node, home in zip(nodes(2), homes, strict=True)]
    command = "crater", "fit", "--data.root", "~/set", *TINY, *SMALL_UNET, "--trainer.num_nodes", 2
    statuses, printed = run_ranks(tmp_path, environments, *command)
    assert statuses == [2, 2] and "Rank 1 has other images" in printed


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize(
    ("task", "options", "precision"),
    [
        ("nest", "--preset paper --data.image_size 640", "16-mixed"),
        ("bridge", "--trainer.sync_batchnorm true", "cuda, into"),
        ("crater", "--pruning.p 2", "cuda, into"),
    ],
)
def test_two_gpus_stop_resume_and_score_as_one_does(scenes, tmp_path, task, options, precision):
    command = task, "fit", "--data.root", scenes[task], "--model.pretrained", "false", "--data.batch_size", 4
    command += "--trainer.max_steps", 60, "--run_dir", "a", *options.split()
    statuses, printed = run_ranks(tmp_path, srun(2), *command, signals={1: (signal.SIGTERM, 7)})
    assert statuses == [143, 0] and precision in printed
    assert run_ranks(tmp_path, srun(2), task, "fit", "--ckpt_path", "a/last.ckpt")[0] == [0, 0]
    on_two = torch.load(tmp_path / "a/last.ckpt")["callbacks"]["RunCheckpoints"]["best_score"]
    assert json.loads((tmp_path / "a/summary.json").read_text())["score"] == pytest.approx(on_two, abs=1e-3)

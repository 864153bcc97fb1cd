import pytest
import torch
from torchvision.ops import complete_box_iou_loss

from blocks.detection.overlap import ciou_loss
from lightning_modules import NestModule
from lightning_modules.muon import Muon, orthogonalised
from lightning_modules.recipe import Plateau, Recipe


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("cosine", [1, 0.55, 0.149, 0.1]), ("linear", [1, 0.55, 0.235, 0.1]), ("steps", [1, 1, 0.1, 0.01])],
)
def test_decay_by_hand(schedule, expected):
    recipe = Recipe(schedule=schedule, final_lr=0.1)
    assert [recipe.decay(progress, 0) for progress in (0, 0.5, 0.85, 1)] == pytest.approx(expected, abs=1e-3)


def test_warm_up_fits_into_a_short_run():
    recipe = Recipe(warmup_steps=1000)
    assert (recipe.warmth(499, 0.01), recipe.warmth(10, 0.1), recipe.warmth(20, 0.2)) == (0.5, 0.5, 1)


def test_yolo_warm_up_by_hand():
    options = {"warmup_steps": 100, "warmup_bias_lr": 0.1, "warmup_momentum": 0.8, "momentum": 0.9}
    module = NestModule(pretrained=False, optimizer="sgd", lr=0.01, backbone_lr=0.5, **options)
    optimizer = module.configure_optimizers()
    module.recipe.set_rates(optimizer, 49, 0.0, 0)
    group_of = {parameter: group for group in optimizer.param_groups for parameter in group["params"]}
    output, stem = module.network.head.outputs[0], module.network.backbone.body.conv_stem
    assert [group_of[each]["lr"] for each in (output.weight, output.bias, stem.weight)] == pytest.approx(
        [0.005, 0.055, 0.0025]
    )
    assert (group_of[output.bias]["weight_decay"], group_of[output.weight]["momentum"]) == pytest.approx((0, 0.85))
    assert len(group_of) == len(list(module.parameters()))


def test_a_plateau_is_counted_in_epochs_however_seldom_validation_runs():
    plateau, stalls = Plateau(), []
    for epoch, score in (0, 0.5), (15, 0.6), (30, 0.6), (35, 0.55), (50, 0.5), (55, 0.5):
        plateau.observe(score, epoch, 20)
        stalls.append(plateau.stalls)
    assert stalls == [0, 0, 0, 1, 1, 2]


@pytest.mark.parametrize("shape", [(16, 72), (72, 16)])
def test_orthogonalising_comes_near_the_svd(shape):
    matrices = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrices) - left @ right, 2).max() < 0.35


def test_muon_leaves_unmarked_parameters_to_adamw():
    torch.manual_seed(0)
    ours, theirs, kernel = (torch.nn.Parameter(torch.ones(4, 3, 3, 3)) for _ in range(3))
    groups = [{"params": [ours], "orthogonal": False}, {"params": [kernel], "orthogonal": True}]
    optimizers = Muon(groups, 0.1, 0.9), torch.optim.AdamW([theirs], 0.1, (0.9, 0.99))
    for _ in range(3):
        ours.grad = theirs.grad = kernel.grad = torch.rand_like(ours)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
    assert kernel.mean() < 1 and not torch.allclose(kernel, theirs)


def test_ciou_and_its_gradient_are_torchvisions():
    torch.manual_seed(0)
    corners = 50 * torch.rand(2, 200, 2)
    boxes, truths = torch.cat([corners, corners + 1 + 40 * torch.rand(2, 200, 2)], -1)
    ours, theirs = (loss(boxes.requires_grad_(), truths) for loss in (ciou_loss, complete_box_iou_loss))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), boxes) for loss in (ours, theirs)))

"""The `--wandb.*` options."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from datamodules.errors import InputError


@dataclass(frozen=True)
class WandbOptions:
    """Where to log in Weights & Biases. Without a project, nothing is logged.

    Args:
        project: Log to this W&B project.
        entity: The team or user that owns it. By default the login's own.
        name: The run's name. By default its folder's.
        group: Runs of one group are shown together.
        tags: Such as '[baseline,night]'.
        mode: `offline` only writes files, for `wandb sync`. By default WANDB_MODE, or online if there is a login.
        images: How many validation pictures are uploaded with their boxes and masks. 0 uploads none.
        log_model: Upload best.ckpt as an artifact.
    """

    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] | None = None
    mode: Literal["online", "offline", "disabled"] | None = None
    images: int = 8
    log_model: bool = True

    def __post_init__(self) -> None:
        if self.project is not None and not re.fullmatch(r"[^/\\#?%:]{1,128}", self.project):
            raise InputError(
                f"--wandb.project is {self.project!r}; give a name of 1 to 128 characters, without / \\ # ? % or :.\n"
                "A team goes in --wandb.entity."
            )
        if not 0 <= self.images <= 100:
            raise InputError(f"--wandb.images is {self.images}; give 0 to 100.")


def under_agent() -> bool:
    """`wandb agent` started this process, and has chosen its project and run."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))

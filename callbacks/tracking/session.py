"""One W&B run that never asks, never waits long and never raises."""

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from callbacks.tracking.options import WandbOptions, under_agent

log = logging.getLogger("overflight")
DEFAULTS = {"WANDB_ERROR_REPORTING": "false", "WANDB_INIT_TIMEOUT": "30", "WANDB_FINISH_TIMEOUT": "120"}
"""By itself the client reports on its own use, and waits without end for a server that has gone."""


def import_wandb() -> ModuleType:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    import wandb

    return wandb


def has_login() -> bool:
    """Whether a key is at hand, not whether it is good."""
    return bool(import_wandb().login(prompt=False, verify=False))


class Session:
    """Use `run` within `guarded`, and only while it is not None. Where online fails, it goes offline."""

    def __init__(self, options: WandbOptions, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.run: Any = None
        self._warned = False

    def open(self, job: str, config: dict[str, Any], run_id: str | None = None) -> None:
        """Without a project it does nothing."""
        options = self.options
        if options.project is None:
            return
        arguments: dict[str, Any] = {"dir": self.folder, "job_type": job, "config": config, "reinit": "create_new"}
        arguments |= {"name": options.name, "group": options.group, "tags": options.tags}
        # The progress bar would fill the uploaded log.
        arguments |= {"settings": {"console": "off", "quiet": True}, "resume": "allow"}
        if not under_agent():
            arguments |= {"project": options.project, "entity": options.entity, "id": run_id}
            arguments["name"] = options.name or os.environ.get("WANDB_NAME") or self.folder.resolve().name
        with self.guarded():
            wandb = import_wandb()
            mode = options.mode or wandb.setup().settings.mode
            if mode == "disabled":
                return
            if mode not in ("offline", "dryrun"):
                self.run = self._online(wandb, arguments)
            self.run = self.run or wandb.init(mode="offline", **arguments)

    def _online(self, wandb: ModuleType, arguments: dict[str, Any]) -> Any:
        wandb.setup().settings.mode = "online"  # `login` does nothing under WANDB_MODE=offline, which the flag beats.
        try:
            if has_login():
                return wandb.init(mode="online", **arguments)
            log.warning("warning: There is no W&B login, so this run is kept offline. `wandb login` makes one.")
        except Exception as error:
            log.warning("warning: W&B cannot be reached, so this run is kept offline. %s", error)
        return None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong in W&B, its service or its files, the work goes on."""
        try:
            yield
        except Exception as error:
            if not self._warned:
                log.warning("warning: Logging to W&B failed, and the work goes on. %s: %s", type(error).__name__, error)
            self._warned = True

    def close(self, exit_code: int = 0) -> None:
        run, self.run = self.run, None
        if run is None:
            return
        with self.guarded():
            offline, run_id = run.offline, run.id
            run.finish(exit_code)
            if offline:
                parts = sorted(map(str, self.folder.glob(f"wandb/offline-run-*-{run_id}*")))
                log.info("To upload to W&B: %s", shlex.join(["wandb", "sync", *parts]))
        if self._warned:  # Its service may be dead, and would then raise again as Python exits.
            with suppress(Exception, SystemExit):
                import_wandb().teardown(exit_code)

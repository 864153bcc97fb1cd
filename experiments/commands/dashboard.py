"""`dashboard`: save a ready-made view of a task's runs in a W&B project."""

from typing import Any

from callbacks.tracking.options import WandbOptions
from callbacks.tracking.session import has_login, import_wandb
from datamodules.errors import InputError
from experiments.commands.given_options import PlainParser
from experiments.extras import import_extra

INSTALL = "wandb-workspaces"
BOX_SCORES = "ap", "ap50", "ap75", "f1", "precision", "recall"
CRATER_SCORES = "pixel_f1", "crater_f1", "pixel_iou", "pixel_accuracy", "crater_precision", "crater_recall"
SETTINGS = "model.lr", "model.weight_decay", "data.image_size", "data.batch_size", "pruning.p"


def main(task: str, argv: list[str]) -> int:
    parser = PlainParser(prog=f"overflight {task} dashboard", description="Save a view of this task's runs in W&B.")
    parser.add_argument("--wandb.project", type=str, required=True, help="The project that `fit` logs to.")
    parser.add_argument("--wandb.entity", type=str | None, help="Its team or user. By default the login's own.")
    parser.add_argument("--name", type=str, default=f"Overflight {task}", help="The view's name.")
    arguments = parser.parse_args(argv)
    options = WandbOptions(**arguments.wandb.as_dict())
    wandb = import_wandb()
    workspaces = import_extra("wandb_workspaces.workspaces", INSTALL)
    sections = _sections(task, workspaces, import_extra("wandb_workspaces.reports.v2", INSTALL))
    try:
        if not has_login():
            raise InputError("A dashboard is saved on W&B's server. Run `wandb login`, and leave WANDB_MODE unset.")
        view = workspaces.Workspace(
            entity=options.entity or wandb.Api().default_entity,
            project=options.project,
            name=arguments.name,
            sections=sections,
            runset_settings=workspaces.RunsetSettings(filters=f"Config('task') = '{task}'"),
        )
        print(f"The dashboard: {view.save().url}")
    except InputError:
        raise
    except Exception as error:  # The client, its service and the server each fail with errors of their own.
        raise InputError(
            f"W&B did not save the dashboard: {error}\n"
            f"Check the connection, --wandb.entity, and that a `fit` has made the project {options.project}."
        ) from error
    return 0


def _sections(task: str, workspaces: Any, panels: Any) -> list[Any]:
    scores = CRATER_SCORES if task == "crater" else BOX_SCORES
    best = f"val/{scores[0]}"

    def curve(key: str, title: str, x: str = "recall", y: str = "precision", **fields: str) -> Any:
        query = {"summaryTable": {"tableKey": f"{key}_table"}}
        return panels.CustomChart(
            query=query,
            chart_name="wandb/line/v0",
            chart_fields={"x": x, "y": y} | fields,
            chart_strings={"title": title},
        )

    columns = [*map(panels.Config, SETTINGS), panels.SummaryMetric(best)]
    content = {
        "Scores": [panels.LinePlot(title=name, y=[f"val/{name}"]) for name in scores],
        "Pictures": [
            panels.MediaBrowser(title="The best model", media_keys=["best/pictures"]),
            panels.MediaBrowser(title="During training", media_keys=["val/pictures"]),
        ],
        "Precision and recall": [
            curve("best/pr_curve", "Objects"),
            *[curve("best/pixel_pr_curve", "Pixels")] * (task == "crater"),
        ],
        "Training": [
            panels.LinePlot(title="Loss", y=["train/loss"]),
            panels.LinePlot(title="Its parts", metric_regex="^train/.+_loss$"),
            panels.LinePlot(title="Learning rate", y=["lr"]),
            panels.LinePlot(title="Score against time", x="seconds", y=[best]),
        ],
        "Runs compared": [
            panels.ScatterPlot(title="Score against cost", x=panels.SummaryMetric("gflops"), y=columns[-1]),
            panels.ParallelCoordinatesPlot(columns=[panels.ParallelCoordinatesPlotColumn(each) for each in columns]),
            panels.ParameterImportancePlot(with_respect_to=best),
        ],
        "Pruning and robustness": [
            curve("pruning/size", "Score against size", "parameters", "score", stroke="kind"),
            panels.WeavePanelSummaryTable(table_name="pruning/table"),
            panels.WeavePanelSummaryTable(table_name="robustness/table"),
        ],
    }
    return [workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in content.items()]

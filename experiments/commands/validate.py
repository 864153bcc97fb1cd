"""`validate`: score a checkpoint on the validation split."""

from experiments.training.score_cli import ScoreCLI


def main(task: str, argv: list[str]) -> int:
    ScoreCLI(task, "validate", argv).score("val")
    return 0

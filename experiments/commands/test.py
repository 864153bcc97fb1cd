"""`test`: score a checkpoint on the test split."""

from experiments.training.score_cli import ScoreCLI


def main(task: str, argv: list[str]) -> int:
    ScoreCLI(task, "test", argv).score("test")
    return 0

"""Weights & Biases. Nothing here imports wandb until a run is opened."""

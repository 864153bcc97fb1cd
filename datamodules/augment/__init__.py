"""Batched augmentation, run on the training device."""

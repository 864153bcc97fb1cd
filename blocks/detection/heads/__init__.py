"""Heads: each owns its assignment, loss and decoding."""

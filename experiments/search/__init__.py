"""Searches and grids: from a file in W&B's format, through one `fit` process a trial, to tables and plots."""

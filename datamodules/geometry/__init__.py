"""Resizing, tiling, suppression and merging, in numpy. Imports no torch."""

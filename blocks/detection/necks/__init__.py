"""Necks: feature maps mixed across levels."""

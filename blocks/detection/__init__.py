"""Detectors, each an arrangement of a backbone, a neck and a head."""

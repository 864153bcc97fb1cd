"""Images, label formats, checks and splits. Imports no torch."""

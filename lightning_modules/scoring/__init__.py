"""From what was found and what was labelled to scores and thresholds."""

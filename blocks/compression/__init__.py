"""Making a network smaller, and measuring what it costs."""

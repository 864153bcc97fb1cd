"""Self-contained HTML pages. `page` and `shots` need no torch, so nothing is imported here."""

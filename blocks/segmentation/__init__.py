"""Networks that give a mask."""

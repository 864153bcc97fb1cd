"""Sets that are maps: labels placed by their coordinates, and rasters cut into blocks."""

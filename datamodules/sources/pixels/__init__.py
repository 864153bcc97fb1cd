"""Decoding images: photos with Pillow, deep and map rasters with rasterio."""

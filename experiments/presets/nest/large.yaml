# For a GPU, or a longer run: over three times the default's parameters, and still no slower than YOLO26n.
model:
  backbone: short_mobilenet_large
  width: 64

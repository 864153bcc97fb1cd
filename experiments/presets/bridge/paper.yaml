# YOLOv4 with random erasing and mosaic, as the bridge paper trains it. What it leaves unsaid follows Darknet.
model:
  architecture: yolov4
  optimizer: sgd
  lr: 0.001
  backbone_lr: 1.0
  freeze: false
  momentum: 0.9
  weight_decay: 0.0005
  schedule: steps
  warmup_steps: 1000
  warmup_power: 4
  clip_norm: null
  suppression_iou: 0.5
  monitor: ap50
ema: {decay: 0.0}
data:
  image_size: 608
  augment:
    crop: 1.0
    last_crop: 1.0
    focus_p: 0.0
    mosaic_until: 1.0
    mosaic_layout: corners
    least_visible: 0.3
    least_of_possible: 0.0
    zoom_p: 1.0
    zoom: 0.4
    vertical_flip_p: 0.0
    transpose_p: 0.0
    rotate_p: 0.0
    colour_p: 1.0
    hue: 0.1
    saturation: 0.5
    brightness: 0.4
    contrast: 0.0
    tint: 0.0
    blur_p: 0.0
    noise_p: 0.0
    cloud_p: 0.0
    erasing_p: 0.5
    erasing_form: image
trainer:
  max_epochs: 300
  accumulate_grad_batches: 4

# MMA-YOLOv5 with YOLOv5's recipe, as the nest paper trains it.
model:
  architecture: mma_yolov5
  optimizer: sgd
  lr: 0.01
  backbone_lr: 1.0
  freeze: false
  dropout: 0.0
  momentum: 0.937
  weight_decay: 0.0005
  schedule: linear
  final_lr: 0.01
  warmup_steps: 100
  warmup_share: 0.01
  warmup_bias_lr: 0.1
  warmup_momentum: 0.8
  summed_batch: 64
  suppression_iou: 0.6
ema: {decay: 0.9999, ramp: yolo}
data:
  image_size: 640
  augment:
    crop: 1.0
    last_crop: 1.0
    focus_p: 0.0
    mosaic_p: 1.0
    mosaic_until: 1.0
    mosaic_layout: corners
    zoom: 0.5
    least_visible: 0.1
    vertical_flip_p: 0.0
    transpose_p: 0.0
    rotate_p: 0.0
    stretch: 0.0
    colour_p: 1.0
    brightness: 0.4
    contrast: 0.0
    tint: 0.0
    noise_p: 0.0
    # The paper names these three and gives no figures.
    blur_p: 0.2
    occlusion_p: 0.2
    erasing_p: 0.2
trainer:
  max_epochs: 300

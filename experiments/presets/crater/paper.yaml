# DS_P4_Unet as the crater paper trains it. The optimiser, rate and batch size are ours: the paper's are lost.
model:
  architecture: unet
  p: 4
  depthwise: true
  pretrained: false
  monitor: pixel_accuracy
  optimizer: adamw
  lr: 0.001
  weight_decay: 0.0
  schedule: plateau
  warmup_steps: 0
  clip_norm: null
ema: {decay: 0.0}
data:
  image_size: 416
  batch_size: 4
  # The paper adds seven copies of each image, each with one change, so a change meets one picture in eight.
  augment:
    crop: 1.0
    last_crop: 1.0
    focus_p: 0.0
    mosaic_p: 0.0
    shift: 0.0
    zoom_p: 0.0
    flip_p: 0.125
    vertical_flip_p: 0.125
    transpose_p: 0.125
    rotate_p: 0.125
    brightness_p: 0.25
    brightness: 0.3
    contrast: 0.0
    tint: 0.0
    blur_p: 0.0
    noise_p: 0.125
    noise_mean: 10.0
    noise_sigma: 3.87
trainer:
  check_val_every_n_epoch: 1

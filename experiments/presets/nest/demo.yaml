# Small generated scenes, learnt from scratch in a few minutes on a laptop.
model:
  pretrained: false
  dropout: 0.0
  final_lr: 0.02
data:
  image_size: 256
  augment: {crop: 0.75, last_crop: 0.75, zoom: 0.3, stretch: 0.0, rotate_p: 0.0, colour_p: 0.0, occlusion_p: 0.2}

# Small generated scenes, learnt from scratch in a few minutes on a laptop.
model:
  pretrained: false
data:
  image_size: 256
  augment: {crop: 0.75, last_crop: 0.75, cloud_p: 0.4}

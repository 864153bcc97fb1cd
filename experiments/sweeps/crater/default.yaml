# A search around the defaults: overflight crater sweep --data.root DIR
# For `wandb sweep`, add your data to `command`, or let --for_wandb FILE write a copy that has it.
name: crater-search
program: experiments.crater
command: ["${env}", "${interpreter}", -m, "${program}", fit, "${args}"]
method: bayes
metric: {name: val/pixel_f1, goal: maximize}
run_cap: 30
# A run validates nine times. The worse half stops at the third, 45% of the way, and again at the sixth.
early_terminate: {type: hyperband, min_iter: 3, eta: 2}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.0007, max: 0.006}
  model.backbone_lr: {distribution: log_uniform_values, min: 0.4, max: 2.5}
  model.weight_decay: {distribution: log_uniform_values, min: 0.025, max: 0.4}
  data.augment.mosaic_p: {distribution: uniform, min: 0.0, max: 0.8}
  data.augment.zoom_p: {distribution: uniform, min: 0.3, max: 1.0}
  data.augment.zoom: {distribution: uniform, min: 0.15, max: 0.65}
  data.augment.rotate_p: {distribution: uniform, min: 0.0, max: 0.5}
  data.augment.brightness: {distribution: uniform, min: 0.1, max: 0.5}

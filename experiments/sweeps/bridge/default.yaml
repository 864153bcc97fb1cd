# A search around the defaults: overflight bridge sweep --data.root DIR
# For `wandb sweep`, add your data to `command`, or let --for_wandb FILE write a copy that has it.
# cloud_p is left out: a clear validation set would always vote against it.
name: bridge-search
program: experiments.bridge
command: ["${env}", "${interpreter}", -m, "${program}", fit, "${args}"]
method: bayes
metric: {name: val/ap, goal: maximize}
run_cap: 30
# A run validates nine times. The worse half stops at the third, 45% of the way, and again at the sixth.
early_terminate: {type: hyperband, min_iter: 3, eta: 2}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.003, max: 0.02}
  model.backbone_lr: {distribution: log_uniform_values, min: 0.02, max: 0.25}
  model.weight_decay: {distribution: log_uniform_values, min: 0.1, max: 1.2}
  model.freeze: {values: [true, false]}
  data.augment.mosaic_p: {distribution: uniform, min: 0.4, max: 1.0}
  data.augment.focus_p: {distribution: uniform, min: 0.5, max: 1.0}
  data.augment.zoom_p: {distribution: uniform, min: 0.05, max: 0.7}
  data.augment.zoom: {distribution: uniform, min: 0.15, max: 0.65}

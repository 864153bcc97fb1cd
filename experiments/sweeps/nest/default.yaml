# A search around the defaults: overflight nest sweep --data.root DIR
# For `wandb sweep`, add your data to `command`, or let --for_wandb FILE write a copy that has it.
name: nest-search
program: experiments.nest
command: ["${env}", "${interpreter}", -m, "${program}", fit, "${args}"]
method: bayes
metric: {name: val/ap, goal: maximize}
run_cap: 30
# A run validates nine times. The worse half stops at the third, 45% of the way, and again at the sixth.
early_terminate: {type: hyperband, min_iter: 3, eta: 2}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.009}
  model.backbone_lr: {distribution: log_uniform_values, min: 0.25, max: 1.5}
  model.weight_decay: {distribution: log_uniform_values, min: 0.025, max: 0.4}
  model.final_lr: {distribution: uniform, min: 0.02, max: 0.9}
  model.dropout: {distribution: uniform, min: 0.0, max: 0.3}
  data.augment.mosaic_p: {distribution: uniform, min: 0.0, max: 1.0}
  data.augment.zoom: {distribution: uniform, min: 0.3, max: 0.8}
  data.augment.rotate_p: {distribution: uniform, min: 0.2, max: 1.0}
  data.augment.occlusion_p: {distribution: uniform, min: 0.1, max: 0.9}

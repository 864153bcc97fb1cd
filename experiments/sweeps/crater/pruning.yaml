# The crater paper's P sweep: its U-Net at 1/P of the width, plain and depthwise.
name: crater-pruning
program: experiments.crater
command: ["${env}", "${interpreter}", -m, "${program}", fit,
          --preset=paper, --model.monitor=pixel_accuracy, "${args}"]
method: grid
metric: {name: val/pixel_accuracy, goal: maximize}
parameters:
  model.p: {values: [1, 2, 4, 8, 16]}
  model.depthwise: {values: [false, true]}
  seed_everything: {values: [0, 1, 2]}

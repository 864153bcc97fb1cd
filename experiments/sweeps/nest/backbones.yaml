# The nest paper's light backbones in YOLOv5s. It names only MobileNetV3; the others are stand-ins.
name: nest-backbones
program: experiments.nest
command: ["${env}", "${interpreter}", -m, "${program}", fit,
          --preset=paper, --model.architecture=yolov5s, --model.monitor=ap50, "${args}"]
method: grid
metric: {name: val/ap50, goal: maximize}
parameters:
  model.backbone:
    values: [mobilenetv3_small_100.lamb_in1k, mobilenetv2_100.ra_in1k, ghostnet_100.in1k, efficientnet_lite0.ra_in1k]
  seed_everything: {values: [0, 1, 2]}

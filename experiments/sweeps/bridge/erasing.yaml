# The bridge paper's seven detectors, without and with random erasing, all under its recipe for YOLOv4.
name: bridge-erasing
program: experiments.bridge
command: ["${env}", "${interpreter}", -m, "${program}", fit,
          --preset=paper, --model.monitor=ap50, "${args}"]
method: grid
metric: {name: val/ap50, goal: maximize}
parameters:
  model.architecture: {values: [ssd, ssdlite, centernet, efficientdet, retinanet, yolov3, yolov4]}
  data.augment.erasing_p: {values: [0.0, 0.5]}
  seed_everything: {values: [0, 1, 2]}

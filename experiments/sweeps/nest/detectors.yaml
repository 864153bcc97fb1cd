# The nest paper's comparison of detectors, with our default network added.
# The recipe is the default one: the paper's SGD rate suits the scale of YOLOv5's loss, not those of the others.
name: nest-detectors
program: experiments.nest
command: ["${env}", "${interpreter}", -m, "${program}", fit,
          --data.image_size=640, --model.monitor=ap50, "${args}"]
method: grid
metric: {name: val/ap50, goal: maximize}
parameters:
  model.architecture: {values: [faster_rcnn, ssd, yolov3, yolov4, yolov5s, mma_yolov5, overflight]}
  seed_everything: {values: [0, 1, 2]}

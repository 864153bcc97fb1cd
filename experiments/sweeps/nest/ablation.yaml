# The nest paper's ablation: YOLOv5s with and without MobileNetV3, AFPN and MSDA.
# YOLOv5s's backbone has no published weights, so no row gets any: they would pass for MobileNetV3's merit.
name: nest-ablation
program: experiments.nest
command: ["${env}", "${interpreter}", -m, "${program}", fit,
          --preset=paper, --model.architecture=yolov5s, --model.pretrained=false, --model.monitor=ap50, "${args}"]
method: grid
metric: {name: val/ap50, goal: maximize}
parameters:
  model.backbone: {values: [yolov5s, mobilenetv3_small_100.lamb_in1k]}
  model.neck: {values: [pan, afpn]}
  model.attention: {values: [false, true]}
  seed_everything: {values: [0, 1, 2]}

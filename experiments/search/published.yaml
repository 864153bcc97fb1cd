# What the papers report, by task and by a grid's `name`. Only their text was at hand, not their tables.
# `stated` is in the text; `derived` is worked back from a difference or a percentage that is.
nest:
  nest-ablation:
    title: "The nest paper's ablation (its Table 2; doi:10.3785/j.issn.1008-973X.2025.03.011)"
    measures: &nest_measures [precision, recall, ap50, parameters, megabytes, gflops]
    rows:
      - name: YOLOv5s
        when: {model.architecture: yolov5s, model.backbone: yolov5s, model.neck: pan, model.attention: false}
        derived: &yolov5s {precision: 0.896, recall: 0.94, ap50: 0.899, megabytes: 34.4, gflops: 15.9}
      - name: MobileNetV3
        when: {model.architecture: yolov5s, model.backbone: &mobile mobilenetv3_small_100.lamb_in1k, model.neck: pan,
               model.attention: false}
        stated: {megabytes: 25.8, gflops: 11.3}
        derived: {ap50: 0.896}
      - name: AFPN
        when: {model.architecture: yolov5s, model.backbone: yolov5s, model.neck: afpn, model.attention: false}
        derived: {precision: 0.928, gflops: 20.4}
      - name: MSDA
        when: {model.architecture: yolov5s, model.backbone: yolov5s, model.neck: pan, model.attention: true}
        derived: {precision: 0.919}
      - name: MobileNetV3 + AFPN
        when: {model.architecture: yolov5s, model.backbone: *mobile, model.neck: afpn, model.attention: false}
        derived: {precision: 0.873, recall: 0.96, ap50: 0.914, megabytes: 9.2, gflops: 7.9}
      - name: MobileNetV3 + MSDA
        when: {model.architecture: yolov5s, model.backbone: *mobile, model.neck: pan, model.attention: true}
        derived: {precision: 0.871, ap50: 0.89, megabytes: 5.7, gflops: 2.5}
      - name: AFPN + MSDA
        when: {model.architecture: yolov5s, model.backbone: yolov5s, model.neck: afpn, model.attention: true}
        derived: {precision: 0.918}
      - name: MMA-YOLOv5
        when: {model.architecture: yolov5s, model.backbone: *mobile, model.neck: afpn, model.attention: true}
        stated: &mma_stated {precision: 0.903, recall: 0.96, ap50: 0.916}
        derived: &mma_derived {megabytes: 8.7, gflops: 7.4}
    changes: &nest_changes
      - {from: YOLOv5s, to: MMA-YOLOv5, paper: {precision: "+0.007", recall: "+0.020", ap50: "+0.017"}}
    notes:
      - &sizes "The paper's GFLOPs are at 640 px. Its MB do not compare: its YOLOv5s has 34.4, and float32 weights 28.2."
      - "In the paper MSDA lowers the GFLOPs, so its rows differ in more than the module named. Ours differ in that alone."
  nest-backbones:
    title: "The nest paper's light backbones (its Table 1; doi:10.3785/j.issn.1008-973X.2025.03.011)"
    measures: *nest_measures
    rows:
      - name: MobileNetV3
        when: {model.architecture: yolov5s, model.backbone: *mobile}
        stated: {megabytes: 25.8, gflops: 11.3}
        derived: {ap50: 0.896}
      - {name: MobileNetV2, when: {model.backbone: mobilenetv2_100.ra_in1k}}
      - {name: GhostNet, when: {model.backbone: ghostnet_100.in1k}}
      - {name: EfficientNet-Lite0, when: {model.backbone: efficientnet_lite0.ra_in1k}}
    notes:
      - "The paper's other rows have no network here, since its text does not name them. The last three are stand-ins."
      - "It says that MobileNetV3 is larger than the others, and ahead of them in precision, recall and AP50."
      - *sizes
  nest-detectors:
    title: "The nest paper's comparison of detectors (its Table 3; doi:10.3785/j.issn.1008-973X.2025.03.011)"
    measures: *nest_measures
    rows:
      - {name: Faster R-CNN, when: {model.architecture: faster_rcnn}}
      - {name: SSD, when: {model.architecture: ssd}}
      - {name: YOLOv3, when: {model.architecture: yolov3}, stated: {precision: 0.948, recall: 0.91, ap50: 0.893}}
      - {name: YOLOv4, when: {model.architecture: yolov4}}
      - {name: YOLOv5s, when: {model.architecture: yolov5s}, derived: *yolov5s}
      - {name: MMA-YOLOv5, when: {model.architecture: mma_yolov5}, stated: *mma_stated, derived: *mma_derived}
      - {name: Overflight, when: {model.architecture: overflight}}
    changes: *nest_changes
    notes:
      - "Overflight is our default network, and is not in the paper. YOLOv5s alone has no pretrained backbone."
      - *sizes
crater:
  crater-pruning:
    title: "The crater paper's P sweep (its Tables 3 and 4; doi:10.3873/j.issn.1000-1328.2022.06.014)"
    measures: [pixel_accuracy, pixel_precision, pixel_recall, pixel_f1, parameters, latency_ms]
    rows:
      - {name: P1, when: {model.p: 1, model.depthwise: false}, derived: {latency_ms: 13300}}
      - {name: DS_P1, when: {model.p: 1, model.depthwise: true}}
      - {name: P2, when: {model.p: 2, model.depthwise: false}}
      - {name: DS_P2, when: {model.p: 2, model.depthwise: true}}
      - {name: P4, when: {model.p: 4, model.depthwise: false}, derived: {latency_ms: 1400}}
      - {name: DS_P4, when: {model.p: 4, model.depthwise: true}, stated: {latency_ms: 800}}
      - {name: P8, when: {model.p: 8, model.depthwise: false}}
      - {name: DS_P8, when: {model.p: 8, model.depthwise: true}}
      - {name: P16, when: {model.p: 16, model.depthwise: false}}
      - {name: DS_P16, when: {model.p: 16, model.depthwise: true}}
    changes:
      - {from: P1, to: P8, paper: {pixel_accuracy: negligible}}
      - {from: P4, to: DS_P4, paper: {pixel_accuracy: slightly lower, parameters: "−87.7%", latency_ms: "−43%"}}
      - from: P1
        to: DS_P4
        paper: {pixel_accuracy: about −0.005, pixel_precision: about −0.03, pixel_recall: about −0.03,
                pixel_f1: about −0.03, parameters: "−99.2%", latency_ms: "−94.0%"}
    notes:
      - "The paper's DS_P4 has an accuracy above 0.98, and is its only depthwise row. Its text names no P above 8."
      - "Its times are for one 416 px image on unnamed hardware: compare their ratios."
bridge:
  bridge-erasing:
    title: "The bridge paper's random erasing across detectors (its Table 2; doi:10.6046/zrzyyg.2021130)"
    measures: [ap50, ap, ada, parameters, gflops]
    rows:
      - {name: SSD, when: {model.architecture: ssd, data.augment.erasing_p: 0.0}}
      - {name: SSD + erasing, when: {model.architecture: ssd, data.augment.erasing_p: 0.5}}
      - {name: SSDlite, when: {model.architecture: ssdlite, data.augment.erasing_p: 0.0}}
      - {name: SSDlite + erasing, when: {model.architecture: ssdlite, data.augment.erasing_p: 0.5}}
      - {name: CenterNet, when: {model.architecture: centernet, data.augment.erasing_p: 0.0}}
      - {name: CenterNet + erasing, when: {model.architecture: centernet, data.augment.erasing_p: 0.5}}
      - {name: EfficientDet, when: {model.architecture: efficientdet, data.augment.erasing_p: 0.0}}
      - {name: EfficientDet + erasing, when: {model.architecture: efficientdet, data.augment.erasing_p: 0.5}}
      - {name: RetinaNet, when: {model.architecture: retinanet, data.augment.erasing_p: 0.0}}
      - {name: RetinaNet + erasing, when: {model.architecture: retinanet, data.augment.erasing_p: 0.5}}
      - {name: YOLOv3, when: {model.architecture: yolov3, data.augment.erasing_p: 0.0}}
      - {name: YOLOv3 + erasing, when: {model.architecture: yolov3, data.augment.erasing_p: 0.5}}
      - name: YOLOv4
        when: {model.architecture: yolov4, data.augment.erasing_p: 0.0}
        derived: {ap50: 0.9407}
      - name: YOLOv4 + erasing
        when: {model.architecture: yolov4, data.augment.erasing_p: 0.5}
        stated: {ap50: 0.9706}
    changes:
      - {from: SSD, to: SSD + erasing, paper: &range {ap50: "+0.0177 to +0.0573"}}
      - {from: SSDlite, to: SSDlite + erasing, paper: *range}
      - {from: CenterNet, to: CenterNet + erasing, paper: *range}
      - {from: EfficientDet, to: EfficientDet + erasing, paper: *range}
      - {from: RetinaNet, to: RetinaNet + erasing, paper: *range}
      - {from: YOLOv3, to: YOLOv3 + erasing, paper: *range}
      - {from: YOLOv4, to: YOLOv4 + erasing, paper: {ap50: "+0.0299"}}
    notes:
      - "The paper's MobileNet-SSD has no exact network here: SSDlite, on MobileNetV3, stands in."
      - "Its text gives only the range of the seven gains, and no settings for the six detectors besides YOLOv4."
      - "Its mAP stands under AP50, though its description reads like a mean precision."

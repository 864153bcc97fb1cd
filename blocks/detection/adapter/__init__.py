"""torchvision's SSD, SSDlite, RetinaNet and Faster R-CNN, adapted to be parts of our one detector."""

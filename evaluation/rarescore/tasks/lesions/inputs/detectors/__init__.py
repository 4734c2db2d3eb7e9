"""The files in which detectors and annotation tools keep boxes: COCO, YOLO and Pascal VOC.

Each format's module parses its files to `Boxes`, whichever side they are of. `labels` and `marks`
then make the ground truth or a submission of those, so any format pairs with any other.
"""

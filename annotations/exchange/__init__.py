"""Labelled images going out and coming in: class folders, COCO and QuPath GeoJSON."""

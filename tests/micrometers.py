import cv2
import numpy as np


def micrometer(apart, degrees=0):
    """A stage micrometer with a baseline, on which every fifth and tenth line is longer."""
    down, across = np.mgrid[-480:480, -640:640]
    turn = np.radians(degrees)
    along, off = across * np.cos(turn) + down * np.sin(turn), down * np.cos(turn) - across * np.sin(turn)
    line = np.round(along / apart)
    length = np.select([line % 10 == 0, line % 5 == 0], [9, 6], 4) * apart
    ticks = np.clip(apart / 8 + 0.5 - abs(along - line * apart), 0, 1) * (abs(line) <= 50)
    ink = np.maximum(ticks * (off >= 0) * (off < length), abs(off) < apart / 8)
    grey = 225 - 170 * ink - across / 40 + np.random.default_rng(0).normal(0, 3, ink.shape)
    return cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)

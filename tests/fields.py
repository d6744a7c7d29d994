from PIL import Image

from diagnosis.datasets.drawn import draw_field


def write_field(path, seed):
    """A drawn field that the real model can assess. Each seed gives other bytes."""
    Image.fromarray(draw_field(seed).pixels).save(path, quality=92)
    return path

from annotations.models import Image
from diagnosis.reading import Picture, read_image


def bytes_of(image: Image) -> bytes:
    assert not image.is_slide, "A whole slide is read in parts."
    with image.file.storage.open(str(image.file)) as original:
        return original.read()


def picture_of(image: Image) -> Picture:
    """The upright pixels that the viewer, the model and the exports share."""
    return read_image(bytes_of(image))

from annotations.models import Image
from diagnosis.reading import Picture, read_image


def picture_of(image: Image) -> Picture:
    """The upright pixels that the viewer, the model and the exports share."""
    assert not image.is_slide, "A whole slide is read in parts."
    with image.file.storage.open(str(image.file)) as original:
        return read_image(original.read())

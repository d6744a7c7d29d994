"""Whole slides in DICOM, for tests."""

from itertools import product

import imagecodecs
import numpy as np
from pydicom import Dataset, encaps, uid
from pydicom.dataset import FileMetaDataset

TILE = 256
ENCODERS = {
    uid.JPEGBaseline8Bit: lambda tile: imagecodecs.jpeg8_encode(tile, level=95, subsampling="422"),
    uid.JPEG2000Lossless: lambda tile: imagecodecs.jpeg2k_encode(tile, level=0, codecformat="j2k", mct=False),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.MPEG2MPML: lambda tile: b"not read",
}


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def write_dicom(path, planes, syntax=uid.ExplicitVRLittleEndian, absent=None, fragments=1, **attributes):
    """One level at 0.5 µm a pixel. With tiles that are `absent`, each frame states its place."""
    height, width, _ = planes[0].shape
    padded = [np.pad(plane, ((0, TILE), (0, TILE), (0, 0)), mode="edge") for plane in planes]
    places = product(range(len(planes)), range(0, height, TILE), range(0, width, TILE))
    places = [(z, y, x) for z, y, x in places if (x, y) not in (absent or ())][:: -1 if absent else 1]
    tiles = [np.ascontiguousarray(padded[z][y : y + TILE, x : x + TILE]) for z, y, x in places]
    measures = item(PixelSpacing=[0.0005, 0.0005], SliceThickness=0.001, SpacingBetweenSlices=0.001)
    dataset = item(
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="2.25.1",
        SeriesInstanceUID="2.25.2",
        FrameOfReferenceUID="2.25.3",
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
        DimensionOrganizationType="TILED_SPARSE" if absent else "TILED_FULL",
        SamplesPerPixel=3,
        PhotometricInterpretation="YBR_FULL_422" if syntax == uid.JPEGBaseline8Bit else "RGB",
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        Rows=TILE,
        Columns=TILE,
        NumberOfFrames=len(tiles),
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixRows=height,
        TotalPixelMatrixFocalPlanes=len(planes),
        ImagedVolumeWidth=width * 0.0005,
        ImagedVolumeHeight=height * 0.0005,
        ImagedVolumeDepth=len(planes),
        NumberOfOpticalPaths=1,
        OpticalPathSequence=[item(OpticalPathIdentifier="0")],
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])],
    )
    if absent:
        positions = [
            item(
                ColumnPositionInTotalImagePixelMatrix=x + 1,
                RowPositionInTotalImagePixelMatrix=y + 1,
                ZOffsetInSlideCoordinateSystem=z + x / 1024,
            )
            for z, y, x in places
        ]
        dataset.PerFrameFunctionalGroupsSequence = [item(PlanePositionSlideSequence=[p]) for p in positions]
    dataset.update(attributes)
    if syntax in ENCODERS:
        dataset.PixelData = encaps.encapsulate([bytes(ENCODERS[syntax](tile)) for tile in tiles], fragments)
    else:
        dataset.PixelData = b"".join(tile.tobytes() for tile in tiles)
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=syntax))
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path

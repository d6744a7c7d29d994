import numpy as np
import pytest
import pywt
from scipy import ndimage, signal, stats
from skimage import color, feature, filters, measure

from diagnosis.cells import descriptors

ANGLES = [0, np.pi / 4, np.pi / 2, 3 * np.pi / 4]


@pytest.fixture(scope="module")
def images():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(3, 64, 64, 3)), (0, 2, 3, 1))
    return np.clip(140 + 700 * noise, 0, 255).astype(np.uint8)


def test_there_are_81_and_a_batch_gives_what_its_images_give_alone(images):
    together = descriptors.describe_texture(images)
    assert together.shape == (3, 81)
    alone = np.vstack([descriptors.describe_texture(image[None]) for image in images])
    np.testing.assert_allclose(together, alone, rtol=1e-4)


@pytest.mark.parametrize("value", [0, 255])
def test_a_flat_image_gives_finite_numbers(value):
    assert np.isfinite(descriptors.describe_texture(np.full((1, 64, 64, 3), value, np.uint8))).all()


def test_statistics_agree_with_scipy_and_scikit_image(images):
    grey = descriptors.to_grey(images)
    np.testing.assert_allclose(grey, color.rgb2gray(images), atol=1e-6)
    for plane, row in zip(grey, descriptors.statistics(grey), strict=True):
        values = plane.ravel().astype(float)
        expected = [values.mean(), values.var(), values.std(), stats.skew(values), stats.kurtosis(values)]
        expected += [measure.shannon_entropy(descriptors.quantise(values, 256)), np.sqrt((values**2).mean())]
        np.testing.assert_allclose(row[:7], expected, rtol=1e-6)


def test_co_occurrence_agrees_with_scikit_image(images):
    planes = descriptors.quantise(descriptors.to_grey(images), 8)
    matrices = descriptors.co_occurrence(planes, 8, descriptors.DIRECTIONS)
    for plane, matrix, row in zip(planes, matrices, descriptors.haralick(matrices), strict=True):
        each = feature.graycomatrix(plane, [1], ANGLES, levels=8, symmetric=True, normed=True)
        expected = each.mean(axis=3, keepdims=True)
        np.testing.assert_allclose(matrix, expected[:, :, 0, 0])
        properties = [
            feature.graycoprops(expected, name).item() for name in ("contrast", "correlation", "ASM")
        ]
        np.testing.assert_allclose(row[:3], properties)


def test_homogeneity_is_the_papers_which_does_not_square_the_distance():
    two_apart = np.array([[[0, 0, 0.5], [0, 0, 0], [0.5, 0, 0]]])
    assert descriptors.haralick(two_apart)[0, 3] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("size", "levels"), [(64, 2), (224, 4)])
def test_the_haar_approximation_agrees_with_pywavelets(size, levels):
    plane = np.random.default_rng(0).random((size, size))
    expected = pywt.wavedec2(plane, "haar", level=levels)[0] / 2**levels
    np.testing.assert_allclose(descriptors.haar_approximation(plane[None])[0], expected)


def test_gabor_agrees_with_scikit_image(images):
    plane = descriptors.to_grey(images)[0]
    expected = []
    for frequency in descriptors.FREQUENCIES:
        for angle in descriptors.ORIENTATIONS:
            kernel = filters.gabor_kernel(frequency, angle, n_stds=5.5)
            wrapped = np.pad(plane, [(side // 2, side // 2) for side in kernel.shape], mode="wrap")
            magnitude = np.abs(signal.fftconvolve(wrapped, kernel, mode="valid"))
            expected += [magnitude.mean(), magnitude.std()]
    np.testing.assert_allclose(descriptors.gabor(plane[None])[0], expected, rtol=5e-3, atol=1e-6)

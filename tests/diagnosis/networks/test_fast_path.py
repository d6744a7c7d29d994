from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto, helper

from diagnosis.cells import descriptors
from diagnosis.cells.features import BLOCK_OF_COLUMN
from diagnosis.datasets import Mark
from diagnosis.decision.close_calls import is_close
from diagnosis.imaging.preparation import CELL_WINDOW, cut_windows, to_working
from diagnosis.labels import HIGH_GRADE
from diagnosis.networks.graphs import Graph
from diagnosis.networks.quantising import in_integers, measure_ranges
from diagnosis.networks.runtime import Networks
from diagnosis.pipeline import assess, describe
from diagnosis.results import Scale
from portal.benchmarks.speed import plain
from portal.benchmarks.speed.agreement import agreement

SCALE = Scale(0.25, "request")


def high_grade(field):
    return sum(mark.label in HIGH_GRADE for mark in field.marks)


@pytest.fixture(scope="module")
def reference(starter):
    model = replace(starter)
    model.networks = starter.networks.in_floats
    return model


@pytest.fixture(scope="module")
def fields(cric, unseen_fields):
    """From each of the two high-grade smears its worst field, and four fields of other smears."""
    worst = [max((field for field in cric if field.fold == fold), key=high_grade) for fold in (0, 1)]
    return worst + unseen_fields[::11]


@pytest.fixture(scope="module")
def references(reference, fields):
    return [assess(reference, field.load(), SCALE) for field in fields]


def test_8_bits_give_the_float_labels_and_miss_no_more_high_grade_cells(starter, fields, references):
    figures = agreement(fields, [assess(starter, field.load(), SCALE) for field in fields], references)
    assert figures["cells"] > 150 and figures["high_grade_cells"] > 30
    assert figures["label_agreement"] >= 0.99
    assert figures["same_cells_f1"] >= 0.98
    assert figures["high_grade_sensitivity"] >= figures["high_grade_sensitivity_float"]
    assert figures["fields_newly_nilm"] == 0


def test_a_changed_label_and_a_lost_high_grade_cell_are_counted(fields, references):
    worst, second, *rest = references[0].cells
    field = replace(fields[0], marks=[Mark(cell.x, cell.y, "HSIL") for cell in (worst, second)])
    poorer = replace(references[0], suggestion="NILM", cells=[replace(second, label="NILM"), *rest])
    figures = agreement([field], [poorer], references[:1])
    assert (figures["cells_relabelled"], figures["cells_dropped"], figures["cells_added"]) == (1, 1, 0)
    assert (figures["high_grade_sensitivity"], figures["high_grade_sensitivity_float"]) == (0, 1)
    assert (figures["high_grade_lost"], figures["fields_newly_nilm"]) == (2, 1)


def test_a_cell_on_the_threshold_gets_the_float_features(starter, reference, fields):
    pixels, points = fields[-1].load(), [(fields[-1].marks[0].x, fields[-1].marks[0].y)]
    (exact,) = describe(reference, pixels, 0.25, points)
    discounted = sum(map(exact.scores.get, HIGH_GRADE)) >= exact.abnormal / 2
    torn = replace(starter, thresholds=replace(starter.thresholds, flag=exact.abnormal * (1 + discounted)))
    torn.networks = starter.networks
    fast, closely = (describe(model, pixels, 0.25, points)[0].features for model in (starter, torn))
    from_backbones = np.flatnonzero(np.isin(BLOCK_OF_COLUMN, ["logits", "pooled"]))
    assert (closely == exact.features)[from_backbones].all()
    assert not (fast == exact.features)[from_backbones].all()


@pytest.mark.parametrize(
    ("grades", "close"),
    [
        ([0.01, 0, 0, 0, 0], False),
        ([0.199, 0, 0, 0, 0], True),
        ([0, 0, 0, 0.101, 0], True),
        ([0, 0, 0, 0.199, 0], False),
        ([0.4, 0.41, 0, 0, 0], True),
        ([0.4, 0, 0.1, 0.25, 0.06], True),
        ([0.02, 0.02, 0, 0, 0], False),
        ([0.1, 0.1, 0, 0.7, 0], False),
    ],
)
def test_a_call_is_close_if_a_nudge_would_change_the_label(starter, grades, close):
    scores = np.array([[1 - sum(grades), *grades]])
    model = replace(starter, thresholds=replace(starter.thresholds, flag=0.2))
    assert is_close(model, scores, 1 - scores[:, 0]).tolist() == [close]


@pytest.mark.parametrize(("channels", "side"), [(64, 1), (64, 3), (3, 3)])
def test_the_largest_bytes_and_weights_do_not_saturate(channels, side):
    """Plain 8-bit weights would be a third to a half too low here, on a processor without VNNI."""
    random = np.random.default_rng(0)
    kernel = random.uniform(0.5, 1, (16, channels, side, side)).astype(np.float32)
    kernel[::2] *= -1
    node = helper.make_node("Conv", ["pixels", "kernel", "bias"], ["maps"])
    inputs = [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, channels, 8, 8])]
    outputs = [helper.make_tensor_value_info("maps", TensorProto.FLOAT, None)]
    source = helper.make_model(
        helper.make_graph([], "test", inputs, outputs),
        opset_imports=[helper.make_opsetid("", 20)],
        ir_version=9,
    )
    stem = helper.make_node("Identity", ["images"], ["pixels"])
    graph = Graph(source, [stem, node], {"kernel": kernel, "bias": np.zeros(16, np.float32)})
    white = np.ones((1, channels, 8, 8), np.float32)
    fast = in_integers(graph, ("kernel",), measure_ranges(graph, ("kernel",), [white], 1))
    answer, expected = (each.session(threads=1).run(None, {"images": white})[0] for each in (fast, graph))
    np.testing.assert_allclose(answer, expected, rtol=0.02)


def test_the_plain_descriptors_are_the_same_descriptors(lesion_field):
    mark = lesion_field.marks[0]
    window = cut_windows(to_working(lesion_field.load(), 0.25), np.array([[mark.x, mark.y]]) / 2, CELL_WINDOW)
    np.testing.assert_allclose(
        plain.describe_texture(window), descriptors.describe_texture(window), rtol=0.015
    )


@pytest.mark.parametrize(("value", "threads"), [("", 0), (" ", 0), ("many", 0), ("2", 2), ("4,2", 4)])
def test_omp_num_threads_is_read_as_openmp_reads_it(starter, monkeypatch, value, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert Networks(starter.folder).threads == threads

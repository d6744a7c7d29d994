"""A slide's first stage spares plainly normal cells the full method, and loses no flag by it."""

from dataclasses import replace

import numpy as np
import pytest

import diagnosis
from diagnosis.cases.files import assess_file
from diagnosis.cases.known import KnownCase, decide
from diagnosis.cells.features import ABNORMAL_ODDS
from diagnosis.decision.screening import PLAIN
from diagnosis.labels import NORMAL
from diagnosis.model.folder import Model
from diagnosis.model.refit import refit
from diagnosis.slides.scan import Scan
from diagnosis.slides.whole import assess_slide
from portal.benchmarks.slides.against import mostly_normal
from portal.benchmarks.slides.first_stage import SCALE, first_stage_losses
from portal.benchmarks.slides.tiling import as_scanned, write_slide
from tests.released import released_starter


@pytest.fixture(scope="module")
def path(unseen_fields, lesion_field, tmp_path_factory):
    fields = [as_scanned(one.load()) for one in (*mostly_normal(unseen_fields, 3), lesion_field)]
    return write_slide(tmp_path_factory.mktemp("slide") / "slide.tif", fields, [[0, 1, 2, 3]])


@pytest.fixture(scope="module")
def screened(starter, path):
    return assess_slide(starter, Scan(path), SCALE)


def cleared(cells):
    return [cell for cell in cells if not cell.measurements]


def test_only_plain_cells_are_cleared_and_the_slide_scores_as_it_does_in_full(starter, path, screened):
    full = assess_slide(starter.without_first_stage(), Scan(path), SCALE)
    assert not cleared(full.cells) and len(cleared(screened.cells)) > len(screened.cells) / 4
    for cell in cleared(screened.cells):
        assert (cell.label, cell.uncertain, len(cell.features), cell.nucleus) == (NORMAL, False, 0, [])
        assert cell.abnormal < PLAIN * starter.thresholds.doubt
    flags = [[(c.x, c.y, c.label) for c in each.cells if c.label != NORMAL] for each in (screened, full)]
    assert flags[0] == flags[1] != []
    assert screened.outcome.suggestion == full.outcome.suggestion
    assert screened.outcome.abnormal == pytest.approx(full.outcome.abnormal, abs=0.01)


def test_no_high_grade_flag_is_lost_on_fields_that_it_was_not_fitted_on(starter, cric):
    figures = first_stage_losses(starter, cric[::16])
    assert figures["high_grade_flagged"] > 20
    assert (figures["high_grade_lost"], figures["other_lost"]) == (0, 0)


def test_nothing_is_cleared_for_a_model_that_flags_what_the_first_stage_finds_plain(starter, path):
    wary = replace(starter, thresholds=replace(starter.thresholds, flag=1e-6, doubt=1e-6))
    cells = assess_slide(wary, Scan(path), SCALE).cells
    assert len(cells) > 50 and not cleared(cells)


def test_a_lab_that_teaches_a_plain_looking_lesion_lowers_the_limit(starter):
    normal = starter.memory.features[starter.memory.labels == NORMAL]
    odds = normal[:, ABNORMAL_ODDS].mean(axis=1)
    plainest = normal[np.argsort(odds)[:40]]
    taught = refit(starter, plainest, ["candida"] * 40, [str(n % 4) for n in range(40)])
    assert taught.rule.first_stage < np.sort(odds)[39] < starter.rule.first_stage


def test_learning_and_studies_score_a_screened_slide_as_its_analysis_did(starter, path):
    file = assess_file(starter, path, 0.25)
    assert cleared(file.cells)
    _, [bag], _ = decide(starter, KnownCase("1", "her", NORMAL, [file.stored]))
    assert (bag.normal, bag.flagged) == (file.bag.normal, file.bag.flagged)
    assert bag.all.odds == pytest.approx(file.bag.all.odds, rel=1e-3)


def test_python_gets_every_cell_s_measurements(path):
    result = diagnosis.predict(path)
    assert result.as_json()["whole_slide"] and len(result.cells) > 50
    assert all("nc_ratio" in row for row in result.cell_rows())


def test_a_model_of_the_first_release_has_no_first_stage(path, tmp_path):
    model = Model.load(released_starter(tmp_path)).save(tmp_path / "again")
    cells = assess_slide(model, Scan(path), SCALE).cells
    assert len(cells) > 50 and not cleared(cells)

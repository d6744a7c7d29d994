import pytest

from portal.reports.bethesda import Glandular, Result, Squamous
from portal.reports.findings import Findings
from tests.portal.reports.bench import HSIL, LSIL, NILM, SCREENED, UNSATISFACTORY

REJECTED = {"specimen": "other", "adequacy": "rejected", "adequacy_reason": "Broken"}


def test_nothing_is_preselected():
    blank = Findings()
    assert (blank.result, blank.category, blank.interpretation) == ("", "", [])
    assert len(blank.omissions()) == 4


@pytest.mark.parametrize(
    ("form", "category", "result", "plain"),
    [
        (NILM, "negative", "NILM", True),
        (NILM | {"changes": ["atrophy"], "organisms": ["candida"]}, "negative", "NILM", True),
        (NILM | {"changes": ["reactive"]}, "negative", "NILM", False),
        (NILM | {"organisms": ["herpes"]}, "negative", "NILM", False),
        (NILM | {"endometrial_cells": True}, "other", "NILM", False),
        (LSIL | {"glandular": "AIS"}, "epithelial", "AIS", False),
        (HSIL | {"glandular": "atypical_endocervical"}, "epithelial", "HSIL", False),
        (SCREENED | {"squamous": "HSIL-invasion"}, "epithelial", "HSIL", False),
        (SCREENED | {"other_malignancy": "Melanoma"}, "other", "other_malignancy", False),
        (UNSATISFACTORY | {"organisms": ["candida"], "endometrial_cells": True}, "", "unsatisfactory", False),
        (REJECTED, "", "rejected", False),
    ],
)
def test_what_follows_from_a_sound_form(form, category, result, plain):
    findings = Findings(**form)
    assert findings.contradictions(age=45) + findings.omissions() == []
    assert (findings.category, findings.result, findings.plain_negative) == (category, result, plain)


def test_every_abnormality_has_a_result_and_a_wording():
    forms = [{"squamous": one} for one in Squamous.values] + [{"glandular": one} for one in Glandular.values]
    for form in forms:
        findings = Findings(**form)
        assert Result.values.index(findings.result) > Result.values.index("NILM")
        assert len(findings.interpretation) == 1


@pytest.mark.parametrize(
    ("form", "sentence"),
    [
        (NILM | {"squamous": "ASC-US"}, "cannot also name an abnormality"),
        (NILM | {"glandular": "AIS"}, "cannot also name an abnormality"),
        (NILM | {"other_malignancy": "Lymphoma"}, "cannot also name an abnormality"),
        (UNSATISFACTORY | {"negative": True}, "cannot be negative"),
        (UNSATISFACTORY | {"squamous": "HSIL"}, "makes a specimen satisfactory"),
        (UNSATISFACTORY | {"adequacy_reason": ""}, "Give the reason"),
        (REJECTED | {"adequacy_reason": ""}, "Give the reason"),
        (REJECTED | {"organisms": ["candida"]}, "has no findings"),
        (LSIL | {"changes": ["reactive"]}, "go with a negative"),
        (UNSATISFACTORY | {"changes": ["atrophy"]}, "need a satisfactory specimen"),
        (NILM | {"adequacy_reason": "Blood"}, "no reason for inadequacy"),
        (NILM | {"endometrial_cells": True}, "from age 45"),
        (NILM | {"glass_screened": False}, "glass slide was screened"),
        (SCREENED | {"organisms": ["candida"]}, "Choose an interpretation"),
    ],
)
def test_an_unsound_form_is_told_why(form, sentence):
    findings = Findings(**form)
    [problem] = findings.contradictions(age=44) + findings.omissions()
    assert sentence in problem

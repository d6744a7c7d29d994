from datetime import date

import pytest

from portal.accessioning.orders import place_order
from portal.cases.models import Case
from portal.history.models import PastResult
from portal.hl7.intake import file_waiting
from portal.hl7.models import Message
from tests.lis import obx, order, pid, result
from tests.portal.reports.bench import state_of, take

TYPE_16, TYPE_18, OTHERS = "77399-4^HPV 16 DNA^LN", "X^HPV 18/45 RNA", "X^Other high-risk HPV"
COMMENT, NOT_16_OR_18 = "8251-1^Service comment^LN", "X^HPV High Risk non-16/18"
DOUBTFUL_NOTES = ("Internal control failed, result invalid", "HPV 16 DETECTED on repeat", "HPV 16", "HPV +")


def hpv():
    return Case.objects.values_list("hpv", "hpv_genotype").get()


@pytest.mark.parametrize(
    ("observations", "expected"),
    [
        ([("Not detected",)], ("negative", "")),
        ([("N^NEGATIVE",)], ("negative", "")),
        ([("POS", "X^HPV mRNA E6/E7")], ("positive", "")),
        ([("neg", TYPE_16), ("pos", TYPE_18), ("pos", OTHERS)], ("positive", "18/45,other")),
        ([("neg", TYPE_16), ("neg", TYPE_18), ("neg", OTHERS)], ("negative", "")),
        ([("Detected",), ("HPV-16, HPV 52", "X^HPV genotype")], ("positive", "16,other")),
        ([("Positive",), ("Performed on cobas 4800", COMMENT)], ("positive", "")),
        ([("Negative",), ("Performed on cobas 4800. Controls valid.", COMMENT)], ("negative", "")),
        ([("Negative",), ("Valid", "X^HPV internal control")], ("negative", "")),
        ([("Positive",), ("Other HR (non 16/18)", "X^HPV genotype")], ("positive", "other")),
        ([("Positive",), ("Invalid", TYPE_16), ("Pending", TYPE_18, "P")], ("positive", "")),
        ([("neg", "X^HPV 16/18 DNA"), ("neg", NOT_16_OR_18)], ("negative", "")),
        ([("neg", "X^HPV 16/18 DNA"), ("pos", NOT_16_OR_18)], ("positive", "other")),
        ([("pos", "X^HPV 16/18 DNA"), ("pos", NOT_16_OR_18)], ("positive", "")),
        ([("Negative", "X^HPV Aptima")], ("negative", "")),
        ([("Positive", "X^Aptima HPV assay")], ("positive", "")),
    ],
)
def test_results_that_are_read(observations, expected, tell):
    tell(order())
    assert tell(result(*(obx(*one) for one in observations))) == "AA"
    assert hpv() == expected


def test_results_that_are_never_guessed_and_never_lost(tell, client_for, pathologist):
    tell(order())
    doubtful = [
        *([obx(words)] for words in ("Invalid", "-", "not positive", "NEG^Inhibited", "260373001^Negative")),
        [obx("Negative", _8="A")],
        [obx("Negative", TYPE_16)],
        [obx("neg", TYPE_16), obx("neg", TYPE_18), obx("neg", "X^HPV 31/33")],
        [obx("Negative"), obx("Positive", TYPE_16)],
        [obx("Negative"), obx("Failed", "X^Internal control")],
        [obx("Negative"), obx("Not detected", "X^HPV internal control")],
        [obx("Invalid"), obx("Positive", "X^HPV positive control")],
        [obx("Negative"), obx("Invalid", TYPE_16)],
        [obx("Negative", "X^HPV 16/18 DNA")],
        [obx("Negative"), obx("Scant sample", COMMENT)],
        *([obx("Negative"), f"NTE|1||{note}"] for note in DOUBTFUL_NOTES),
        [obx("Positive"), "NTE|1||Vial was mislabelled"],
        *([obx(code=f"X^{name}")] for name in ("HPV low risk", "HPV 6/11", "Previous HPV", "HPV 16/31")),
        [obx(code="77399-4^HPV 18^LN")],
        [obx("not 16", "X^HPV genotype")],
        *([obx(status=status)] for status in ("W", "X", "D", "")),
    ]
    assert [tell(result(*observations)) for observations in doubtful] == ["AE"] * len(doubtful)
    assert hpv() == ("", "")
    assert Message.objects.filter(status="refused", case__accession="A1").count() == len(doubtful)
    page = client_for(pathologist).get("/hpv/?show=unfiled")
    assert str(page.context["unfiled_count"]) == str(len(page.context["unfiled"])) == str(len(doubtful))
    assert "does not know the HPV result “Invalid”" in page.text


def test_preliminary_final_and_corrected(tell, pathologist):
    tell(order())
    case = Case.objects.get()
    assert (tell(result(obx("Negative", status="P"))), hpv()) == ("AA", ("pending", ""))
    take(pathologist, case, "sign")
    tell(result(obx("Detected", TYPE_16, _17="^cobas 6800", _19="20260301")))
    assert (state_of(case), case.hpv_details) == ("attention", "Genotype 16; cobas 6800; tested 1 Mar 2026")

    assert tell(result(obx("Negative"), status="P")) == "AA"
    assert tell(result(obx("Negative"))) == "AE"
    assert tell(result(obx("Negative", status="C"), written="20260301110000")) == "AE"  # older
    assert tell(result(obx("Detected", OTHERS))) == "AA"
    assert hpv() == ("positive", "16,other")
    assert (tell(result(obx("Detected", TYPE_18, "C"))), hpv()) == ("AA", ("positive", "18/45"))
    assert (tell(result(obx("Negative", status="C"))), hpv()) == ("AA", ("negative", ""))
    assert (tell(result(obx("Negative", status="P"))), hpv()) == ("AA", ("negative", ""))
    assert (tell(result(obx("Positive", status="P"))), hpv()) == ("AA", ("pending", ""))


def test_a_positive_for_16_or_18_stands_beside_the_result_until_it_is_corrected(tell):
    tell(order())
    for observed in (obx("Positive", "X^HPV 16/18 DNA", _17="^cobas"), obx("Positive", NOT_16_OR_18)):
        tell(result(observed))
        assert Case.objects.get().hpv_details.startswith("cobas, type 16 or 18 detected;")
    tell(result(obx("Negative", status="C")))
    assert Case.objects.values_list("hpv", "hpv_assay").get() == ("negative", "cobas")


def test_a_result_waits_for_its_order_by_whatever_door_and_is_checked_then(tell, admin):
    for number in "123":
        assert tell(result(accession=f"A{number}", number="")) == "AA"
    assert not Case.objects.exists()
    tell(order())
    place_order(admin, accession="A2", patient_id="P1")
    place_order(admin, accession="A3", patient_id="Another")
    file_waiting()

    assert dict(Case.objects.values_list("accession", "hpv")) == {
        "A1": "positive",
        "A2": "positive",
        "A3": "",
    }
    assert Message.objects.get(accession_key="a3").status == "refused"


def biopsy(words, status="F", **options):
    lines = [
        obx("Two fragments", "22634-0^Gross^LN", status),
        obx(words, "22637-3^Final diagnosis^LN", status),
    ]
    return result(*lines, accession="S1", number="", test="11529-5^Surgical pathology^LN", **options)


def test_histology(tell):
    tell(order())
    assert tell(biopsy("CIN 1", "P")) == "AA"
    assert not PastResult.objects.exists()
    assert tell(biopsy("CIN 3")) == tell(biopsy("CIN 3")) == "AA"
    assert tell(biopsy("Benign")) == tell(biopsy("Benign", "C", who=pid("P2", "Else^Someone"))) == "AE"
    assert PastResult.objects.values_list("result", "taken_on").get() == ("HSIL", date(2026, 2, 28))
    assert tell(biopsy("Cannot exclude CIN 2", "C")) == "AA"
    assert PastResult.objects.values_list("result", "text").get() == ("", "Cannot exclude CIN 2")


def test_an_addendum_is_kept_and_leaves_the_grade_to_a_pathologist(tell):
    addendum = obx("Deeper levels show CIN 3", "35265-8^Path report addendum^LN", "C")
    for text in (
        biopsy("Chronic cervicitis", "C") + addendum,
        biopsy("Chronic cervicitis") + "NTE|1||Addendum: CIN 3",
        biopsy("Chronic cervicitis") + obx("CIN 3", "X^Further levels"),
        biopsy("Chronic cervicitis") + "OBR|2||S1|X^Addendum\r" + obx("CIN 3", "X^Text"),
        result(addendum, accession="S1", number="", test="11529-5^Surgical pathology^LN"),
    ):
        assert (tell(biopsy("Chronic cervicitis", "C")), PastResult.objects.get().result) == ("AA", "benign")
        assert tell(text) == "AA"
        filed = PastResult.objects.get()
        assert (filed.result, filed.text[:18], filed.text[-5:]) == ("", "Chronic cervicitis", "CIN 3")


@pytest.mark.parametrize(("test", "words"), [("Skin biopsy", "SCC"), ("HPV on biopsy", "Negative")])
def test_another_organ_or_another_test_is_not_graded_as_the_cervix(test, words, tell):
    assert tell(result(obx(words, "22637-3"), test=f"X^{test}")) == "AA"
    assert PastResult.objects.values_list("result", "text").get() == ("", f"{test}\n{words}")

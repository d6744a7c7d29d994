import pytest

from portal.accessioning.likeness import given_names_differ
from portal.cases.models import Case
from portal.cases.patients import Alias, Patient
from portal.history.models import PastResult
from tests.lis import merge, obx, order, pid, result

KEPT, MERGED = pid("P1", "Smith^Mary"), pid("P2", "Jones^Mary")


@pytest.mark.parametrize(
    ("name", "same", "others"),
    [
        ("Mary Smith", ["Mary Jones", "M. Smith", "Smith", "", "SMITH, Mary Ann", "Smith Mary"], ["G Smith"]),
        ("Anna Featherstonehaugh", ["Mrs Anna Doe"], ["Bella Featherstonehaugh", "Grace Okafor"]),
        ("TWIN Anna", ["Anna Twin", "DOE Anna"], ["TWIN Bella"]),
        ("Mary Anna Twin", ["Mary A Twin", "Mary Twin Doe"], ["Mary Bella Twin"]),
    ],
)
def test_given_names(name, same, others):
    assert [other for other in same + others if given_names_differ(name, other)] == others


def test_twins_are_merged_only_by_an_admin_who_confirms(tell, client_for, admin, lis):
    tell(order(who=pid("P1", "Twin^Anna")))
    tell(order(accession="A2", number="PL2", who=pid("P2", "Twin^Bella")))
    assert {tell(merge("P2", pid(kept, name))) for kept, name in (("P1", ""), ("P9", "Twin^Anna"))} == {"AE"}
    one, other = Patient.objects.order_by("id").values_list("pk", flat=True)
    asked = {"keep": one, "duplicate": other, "reason": "One", "despite_differences": True}
    assert client_for(lis).post("/api/v1/aliases/", asked).status_code == 409
    page = client_for(admin).get(f"/patients/{one}/merge/{other}/").text
    assert "given names differ" in page
    assert "despite_differences" in page


def test_undoing_takes_back_what_came_under_the_alias_and_is_not_redone(tell, client_for, admin):
    tell(order(who=KEPT))
    tell(order(accession="A2", number="PL2", who=MERGED))
    assert tell(merge("P2", KEPT)) == "AA"
    for number, who in (("3", MERGED), ("4", KEPT), ("5", KEPT)):
        tell(order(accession=f"A{number}", number=f"PL{number}", who=who))
    tell(result(obx("CIN 3", "22637-3"), accession="S1", number="", who=MERGED, test="11529-5"))
    client, url = client_for(admin), f"/patients/aliases/{Alias.objects.get().pk}/undo/"
    shown = {field.name: field.initial for field in client.get(url).context["form"] if field.initial}
    also = {f"case-{Case.objects.get(accession='A5').pk}": "on", "reason": "Two women"}

    assert client.post(url, shown | also).status_code == 302

    assert {case.accession for case in Case.objects.filter(patient__identifier="P2")} == {"A2", "A3", "A5"}
    assert (biopsy := PastResult.objects.get()).patient.identifier == "P2"
    assert (tell(merge("P2", KEPT)), Patient.objects.count()) == ("AE", 2)

    url, form = f"/patients/history/{biopsy.pk}/move/", {"patient_id": "P1", "reason": "Hers after all"}
    outcome = client.post(url, form).context["outcome"]
    assert ("Mary Smith" in outcome, PastResult.objects.get().patient.identifier) == (True, "P2")
    client.post(url, form | {"outcome": outcome})
    assert PastResult.objects.get().patient.identifier == "P1"

"""Which cases an HPV result concerns while it is not filed."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q

from portal.cases.models import NOT_READ, Case, UnfiledHpv
from portal.cases.patients import Alias, Patient
from portal.identifiers import unicode_forms

NEAR = timedelta(days=45)  # A vial can be tested for about six weeks.


def unfiled_hpv(case: Case) -> list[UnfiledHpv]:
    """One row for each message that names this case, or its patient and a day near its own."""
    ids = case.patient.all_identifiers()
    rows = UnfiledHpv.objects.filter(
        Q(case=case) | Q(accession_key=case.accession_key) | Q(identifier__in=ids)
    )
    return list({row.message: row for row in rows if concerns(row, case)}.values())


def cases_concerned(rows: Collection[UnfiledHpv]) -> list[Case]:
    if not rows:
        return []
    ids = {form for row in rows for form in unicode_forms(row.identifier)}
    patients = [
        *Patient.objects.filter(identifier__in=ids).values_list("pk", flat=True),
        *Alias.objects.filter(identifier__in=ids).values_list("patient", flat=True),
    ]
    named = Q(pk__in={row.case_id for row in rows}) | Q(accession_key__in={row.accession_key for row in rows})
    cases = Case.objects.filter(named | Q(patient__in=patients)).select_related("patient").order_by("id")
    return [case for case in cases if any(concerns(row, case) for row in rows)]


def concerns(row: UnfiledHpv, case: Case) -> bool:
    if row.case_id == case.pk or row.accession_key == case.accession_key:
        return True
    if case.state in NOT_READ or abs(row.collected_on - case.taken_on) > NEAR:
        return False
    # With her ID and her date of birth, the issuer is probably only spelt in another way.
    born_then = row.birth_date and row.birth_date == case.patient.birth_date
    return case.patient.answers_to(row.identifier, None if born_then else row.issuer_key)

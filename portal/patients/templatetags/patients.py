from django import template

from portal.accessioning.likeness import look_alikes, pairs_with
from portal.cases.patients import Patient
from portal.cases.unfiled_hpv import unfiled_hpv
from portal.identifiers import fold

register = template.Library()
register.simple_tag(look_alikes)
register.simple_tag(unfiled_hpv)


@register.filter
def may_have_another_record(patient: Patient) -> bool:
    return pairs_with(patient).filter(dismissed=False).exists()


@register.simple_tag
def namesakes(patients: list[Patient]) -> set[int]:
    """The ids of those in a list who share their name with another in it."""
    names = [sorted(fold(patient.name).replace(",", " ").split()) for patient in patients]
    return {
        patient.pk for patient, name in zip(patients, names, strict=True) if name and names.count(name) > 1
    }

"""ADT^A08, which corrects a patient's details, and ADT^A40, which merges two records."""

from portal.accessioning.likeness import bare_words, given_names_differ, same_name
from portal.accessioning.merging import merge_patients
from portal.accessioning.patients import find_patient, save_patient
from portal.hl7.identity import full_name, identifiers
from portal.hl7.incoming import Incoming, Outcome
from portal.hl7.models import Filing, Message
from portal.hl7.reading import Segments
from portal.refusals import Conflict, Refused

# Admissions, transfers, discharges, beds and allergies. No event that changes an identifier is among them.
ROUTINE = {
    f"A{number:02}"
    for number in (
        *range(1, 8),
        *range(9, 18),
        *range(20, 24),
        *range(25, 29),
        32,
        33,
        38,
        *range(52, 56),
        60,
        61,
        62,
    )
}


def is_routine(segments: Segments) -> bool:
    header = segments.first("MSH")
    return header(9) == "ADT" and header(9, 2) in ROUTINE and not segments.first("MRG")(1)


def correct_patient(incoming: Incoming) -> Outcome:
    """A hospital sends these for everyone, so one for a stranger adds no record."""
    identity = incoming.identity
    if not (patient := identity.patient()):
        return Message.Status.NOTED, "No patient here has this ID."
    # A change of capitals or of the words' order would only send her signed cases back.
    name = identity.name if identity.name and not same_name(identity.name, patient.name) else patient.name
    birth_date = identity.birth_date or patient.birth_date
    born_otherwise = patient.birth_date and birth_date != patient.birth_date
    strange_name = patient.name and set(bare_words(name)).isdisjoint(bare_words(patient.name))
    if strange_name or (born_otherwise and patient.name and name != patient.name):
        raise Conflict(
            f"This changes so much of patient {patient.full_identifier} that it may be someone else. "
            "A lab admin must make the correction."
        )
    incoming.note(Filing.Topic.PATIENT, name=identity.name_parts)
    save_patient(incoming.actor, patient.pk, name=name, birth_date=birth_date)
    return Message.Status.FILED, f"Patient {patient.full_identifier} is up to date."


def merge_records(incoming: Incoming) -> Outcome:
    """PID is the record that stays, and MRG-1 the one that joins it."""
    identity, merges = incoming.identity, incoming.segments.all("MRG")
    if len(merges) != 1 or not (former := identifiers(incoming.message.peer, merges[0], 1)):
        raise Refused("A merge needs one MRG segment, with the former ID in MRG-1.")
    if not (duplicate := find_patient(*former[0])):
        return Message.Status.NOTED, "No patient here has the former ID."
    former_name = duplicate.name or full_name([merges[0](7, part) for part in (1, 2, 3)])
    if given_names_differ(identity.name, former_name) and not duplicate.answers_to(*identity.ids[0]):
        raise Conflict("The two records have different given names. A lab admin must compare them.")
    identifier, issuer = identity.ids[0]
    if keep := find_patient(identifier, issuer):
        if identity.differs_from(duplicate):
            identity.check(keep)
    else:
        details = {"name": identity.name or duplicate.name, "birth_date": identity.birth_date}
        keep = save_patient(incoming.actor, None, identifier=identifier, issuer=issuer, **details)
    keep = merge_patients(incoming.actor, keep, duplicate, reason=f"ADT^A40, in {incoming.message}")
    return Message.Status.FILED, f"{former[0][0]} is now patient {keep.full_identifier}."

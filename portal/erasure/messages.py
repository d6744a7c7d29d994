"""HL7 messages that name her, although nothing links them to her."""

from portal.erasure.mentions import Words
from portal.hl7.models import Message
from portal.hl7.unfiled import traces_of


def remove_broken_messages(words: Words) -> list[str]:
    """Delete those too broken to say whose they are. Returns the others, which are another patient's."""
    broken, others = [], []
    rows = Message.objects.values_list("pk", "body", "answer", "outcome", "identifier", "case")
    for pk, body, answer, outcome, identifier, case in rows.iterator(chunk_size=100):
        if words.are_in(b"\r".join([body, answer, outcome.encode()]).decode(errors="replace")):
            if identifier or case:
                others.append(f"HL7 message {pk}")
            else:
                broken.append(pk)
    traces_of(doomed := Message.objects.filter(pk__in=broken)).delete()
    doomed.delete()
    return others

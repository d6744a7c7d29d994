"""Seeded properties of the intake."""

from django.db import transaction
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.hl7.intake import receive
from portal.hl7.mllp import Frame, framed, frames
from portal.hl7.models import Message
from portal.hl7.reading import parse
from portal.hl7.writing import segment
from tests.lis import escaped, merge, message, obx, order, pid, result

SEEDED = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
SOUND = [
    text.replace(f"|{text.split('|')[9]}|", "|SOUND|").encode()
    for text in (
        order("XO", more=["NTE|1||Note", "SPM|1|^A1||ThinPrep" + "|" * 13 + "20260227|202602281030+0100"]),
        order("CA"),
        result(obx(_17="^Aptima", _19="20260301"), obx("16", "X^HPV genotype")),
        result(obx("CIN 2", "22637-3"), accession="S1", test="X^Biopsy"),
        message("ADT^A08", pid(name="Married^Test")),
        merge("P1", pid("P9")),
    )
]
NOISE = st.binary(max_size=3) | st.sampled_from(
    [
        *(bytes([byte]) for byte in b"|^~&\\\r\n\0"),
        *(b"\\X00\\", b"\\XFF\\", b"\\.sp999999999\\", b'""', b"9" * 300, b"2", "é\u202e".encode()),
        *(b"\rPID|", b"\rORC|", b"\rOBR|", b"\rOBX|", b"\rMSH|"),
    ]
)


def records():
    return list(Case.objects.order_by("id").values()), list(Patient.objects.order_by("id").values())


def test_any_message_is_answered_and_is_filed_whole_and_once_or_not_at_all(tell, peer, caplog):
    tell(order())
    tell(order(accession="B77", number="QX88", who=pid("Z55", "Else^Someone", "19700101")))
    before, codes = records(), set()

    @seed(17)
    @settings(SEEDED, max_examples=120)
    @given(st.sampled_from(SOUND), st.lists(NOISE, min_size=1, max_size=3), st.randoms(use_true_random=True))
    def check(body, noises, chance):
        for noise in noises:
            start = chance.randrange(len(body))
            body = body[:start] + noise + body[start + chance.choice([0, 0, 1, 2, 12]) :]
        with transaction.atomic():
            answer = receive(peer, Frame(body))
            after, code = records(), parse(answer).first("MSA")(1)
            codes.add(code)
            assert code == "AA" or after == before
            assert (after[0][1], before[1][1] in after[1]) == (before[0][1], True)  # the other patient's
            assert parse(receive(peer, Frame(body))).first("MSA")(1) == code
            assert (records(), Message.objects.count()) == (after, 3)
            transaction.set_rollback(True)

    check()
    assert codes == {"AA", "AE", "AR"}
    assert not caplog.records


@seed(17)
@SEEDED
@given(st.text(st.sampled_from("|^&~\\EFSTRXH.br0é") | st.characters(categories=["L", "P", "S"])))
def test_any_name_is_read_and_written_as_it_is(name):
    if name != '""':  # HL7's word for "no value"
        assert parse(f"MSH|^~\\&|\r{pid(name=escaped(name))}".encode()).first("PID")(5) == name
        assert segment("NTE", {1: [name], 2: "end"}) == f"NTE|{escaped(name)}|end\r"


@seed(17)
@SEEDED
@given(st.lists(st.sampled_from(SOUND), max_size=4), st.integers(0, 80), st.lists(st.integers(0, 1500)))
def test_frames_come_out_the_same_however_the_stream_is_cut(bodies, abandoned, cuts):
    stream = b"".join(framed(body)[:abandoned] + framed(body) + b"\n" for body in bodies)
    edges = [0, *sorted(cuts), len(stream) + 1500]
    pieces = [stream[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]
    assert list(frames(pieces)) == [Frame(body) for body in bodies]

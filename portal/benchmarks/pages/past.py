"""Ten made-up years of a lab: patients, cases, images and reports. Case, slide and image n go together."""

from annotations.models import Analysis, Image, Slide
from portal.accounts.models import User
from portal.benchmarks.pages.filling import insert
from portal.cases.models import Case, CaseSlide
from portal.cases.patients import Patient
from portal.reports.models import Draw, Opinion, Report, SecondOpinion

TABLES = (Patient, Case, Slide, CaseSlide, Image, Analysis, Opinion, Report, Draw, SecondOpinion)
CYTOTECHNOLOGISTS = 10
PATHOLOGISTS = 3
READER = CYTOTECHNOLOGISTS + 1  # the first pathologist's id
ADMIN = READER + PATHOLOGISTS
SYLLABLES = "ARRAY['ma','ri','an','lo','se','ka','vi','del','to','nu','ber','sha','el','gon','pa','zu']"


def add_staff() -> None:
    insert(
        User,
        f"generate_series(1, {ADMIN}) n",
        id="n",
        username="'user' || n",
        name="'User ' || n",
        is_cytotechnologist=f"n < {READER}",
        is_pathologist=f"n >= {READER} AND n < {ADMIN}",
        is_admin=f"n = {ADMIN}",
    )


def add_cases(cases: int, model: int) -> None:
    """The newer half is unfinished: far more than a real lab leaves, so that every queue is long."""
    patients, numbers = cases * 7 // 10, f"generate_series(1, {cases}) n"
    insert(
        Patient,
        f"(SELECT n, 'P' || 1000003 + n * 37 AS code, {_word(2)} || ' ' || {_word(3)} AS name "
        f"FROM generate_series(1, {patients}) n) made",
        id="n",
        identifier="code",
        identifier_key="lower(code)",
        name="name",
        search_text="lower(' ' || code || ' ' || name)",
        birth_date="date '1950-01-01' + mod(n * 97, 18000)",
        subject_key="md5(n::text)::uuid",
    )
    state = _pick("step", open=0.8, rescreen=0.88, referred=0.99, attention=1)
    insert(
        Case,
        "(SELECT n, random() ^ 8 AS score, random() AS step, random() < 0.02 AS blurred, random() AS test, "
        f"'C-' || 100000 + n AS code, 'Clinic ' || mod(n, 40) AS clinic FROM {numbers}) made "
        f"JOIN cases_patient p ON p.id = 1 + mod(n * 7919::bigint, {patients}) ORDER BY n",
        id="n",
        patient="p.id",
        accession="code",
        accession_key="lower(code)",
        requester="clinic",
        search_text="lower(' ' || code || ' ' || clinic) || p.search_text",
        patient_confirmed="true",
        received_at=f"now() - interval '3650 days' * (1 - n::float / {cases})",
        state=f"CASE WHEN n <= {cases // 2} THEN 'signed' ELSE {state} END",
        hpv=_pick("test", positive=0.12, negative=0.6, pending=0.63, not_done=1),
        priority="CASE WHEN random() < 0.05 THEN 'urgent' ELSE 'routine' END",
        assignee=f"CASE WHEN random() < 0.7 THEN 1 + mod(n, {ADMIN - 1}) END",
        screener=f"CASE WHEN step BETWEEN 0.8 AND 0.88 THEN 1 + mod(n, {CYTOTECHNOLOGISTS}) END",
        rank="CASE WHEN blurred THEN 0.5 ELSE score END",
        abnormal="CASE WHEN NOT blurred THEN score END",
        suggestion=f"CASE WHEN blurred THEN '' ELSE {_pick('score', NILM=0.4, LSIL=0.8, HSIL=1)} END",
        image_count=1,
        unassessed_count="blurred::int",
    )
    linked = "cases_case c JOIN cases_patient p ON p.id = c.patient_id ORDER BY c.id"
    insert(Slide, linked, id="c.id", subject="p.subject_key")
    insert(CaseSlide, numbers, case="n", slide="n", name="'1'")
    add_images(numbers, slide="n", model=model)
    _add_reports()
    asked = f"generate_series({cases // 2 - 1}, {cases // 2 + 1}) n"
    insert(SecondOpinion, asked, case="n", asked_by=READER + 1, reader=READER)


def add_images(numbers: str, *, slide: object, model: int, side: int = 2000, kind: str = "field") -> None:
    shared = {"id": "n", "kind": f"'{kind}'", "microns_per_pixel": 0.25, "scale_from": "'file'"}
    sha256 = "encode(sha256(n::text::bytea), 'hex')"
    insert(Image, numbers, slide=slide, sha256=sha256, width=side, height=side, analysis="n", **shared)
    result = {"status": "'assessed'", "suggestion": "'NILM'", "abnormal": 0.1}
    insert(Analysis, numbers, image="n", model=model, **result, **shared)


def _add_reports() -> None:
    signed = "cases_case WHERE state = 'signed'"
    when, negative = "received_at + interval '1 hour' * mod(id, 90)", "suggestion IN ('NILM', '')"
    shared = {
        "id": "id",
        "case": "id",
        "result": f"CASE WHEN {negative} THEN 'NILM' ELSE suggestion END",
        "findings": f"CASE WHEN {negative} THEN jsonb_build_object('negative', true) "
        "ELSE jsonb_build_object('squamous', suggestion) END",
    }
    author = f"CASE WHEN {negative} THEN 1 + mod(id, {CYTOTECHNOLOGISTS}) ELSE {READER} END"
    step = f"CASE WHEN {negative} THEN 'release' ELSE 'sign' END"
    insert(Opinion, signed, author=author, step=step, at=when, **shared)
    content = f"jsonb_build_object('signed_by', 'User ' || {author})"
    issued = {"version": 1, "sequence": "id", "content": content, "fhir": "'{}'"}
    insert(Report, signed, patient="patient_id", signed_by=author, signed_at=when, **issued, **shared)
    insert(Draw, f"{signed} AND {negative}", case="id", screening="id")


def _word(syllables: int) -> str:
    """Some syllables are much commoner than others, as some names are."""
    return f"initcap({' || '.join([f'({SYLLABLES})[1 + floor(16 * random() ^ 2)]'] * syllables)})"


def _pick(share: str, **limits: float) -> str:
    return f"CASE {' '.join(f'WHEN {share} <= {most} THEN {name!r}' for name, most in limits.items())} END"

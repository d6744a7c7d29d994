from typing import Any

from rest_framework import serializers as s

from portal.cases.models import Case
from portal.reports import bethesda
from portal.reports.findings import MAX_KEY_CELLS, Findings
from portal.reports.models import LookBack, Opinion, Report, SecondOpinion

LARGEST_ID = 2**31 - 1


def _choice(choices: Any) -> s.ChoiceField:
    return s.ChoiceField(choices.choices, required=False, allow_blank=True)


def _several(choices: Any) -> s.ListField:
    return s.ListField(child=s.ChoiceField(choices.choices), required=False, max_length=len(choices))


def _text(length: int, help_text: str | None = None) -> s.CharField:
    return s.CharField(max_length=length, required=False, allow_blank=True, help_text=help_text)


class FindingsSerializer(s.Serializer[Findings]):
    specimen = _choice(bethesda.Specimen)
    adequacy = _choice(bethesda.Adequacy)
    adequacy_reason = _text(500)
    negative = s.BooleanField(required=False, help_text="NILM")
    changes = _several(bethesda.Change)
    organisms = _several(bethesda.Organism)
    squamous = _choice(bethesda.Squamous)
    glandular = _choice(bethesda.Glandular)
    endometrial_cells = s.BooleanField(required=False)
    other_malignancy = _text(200, "Its name.")
    hpv = _choice(Case.Hpv)
    comment = _text(4000)
    no_recommendation = s.BooleanField(required=False, help_text="Leave the lab's recommendation off.")
    glass_screened = s.BooleanField(required=False)
    key_cells = s.ListField(
        child=s.IntegerField(min_value=1, max_value=2**63 - 1), required=False, max_length=MAX_KEY_CELLS
    )

    def to_internal_value(self, data: Any) -> Any:
        checked = super().to_internal_value(data)
        # A misspelt name must not drop a finding from a report without a word.
        if isinstance(data, dict) and (unknown := sorted(set(data) - set(self.fields))):
            raise s.ValidationError({ascii(name)[1:-1]: ["There is no such finding."] for name in unknown})
        return checked


class StepSerializer(s.Serializer[Any]):
    revision = s.IntegerField(min_value=0, help_text="The case's revision when you read it.")
    findings = FindingsSerializer(required=False, help_text="Not needed to uphold a report.")
    reason = _text(2000, "Why it is amended (required), referred or upheld.")
    acknowledged = s.ListField(
        child=s.CharField(max_length=100), required=False, max_length=50, help_text="Tokens of concerns."
    )


class ConcernSerializer(s.Serializer[Any]):
    code = s.CharField()
    text = s.CharField()
    token = s.CharField()
    ids = s.ListField(child=s.IntegerField())
    topic = s.CharField(help_text="Concerns that overlap share one.")
    brief = s.CharField(help_text="Its words when it follows another of its topic.")
    apart = s.BooleanField(help_text="Whether the form asks for a tick of its own.")


class FormSerializer(s.Serializer[Any]):
    findings = FindingsSerializer()
    reason = _text(2000)


class PreviewSerializer(s.Serializer[Any]):
    step = s.CharField(help_text="The first step that is open to you.")
    revision = s.IntegerField()
    problems = s.ListField(child=s.CharField())
    concerns = ConcernSerializer(many=True)
    content = s.DictField(help_text="The report's words.")
    html = s.CharField(help_text="The same, as the review screen shows them.")


class DraftSerializer(s.Serializer[Any]):
    version = s.IntegerField(min_value=0, help_text="The draft's version when you read it; 0 for a new one.")
    findings = FindingsSerializer()
    reason = _text(2000)
    category = s.CharField(read_only=True)
    contradictions = s.ListField(child=s.CharField(), read_only=True)
    problems = s.ListField(
        child=s.CharField(), read_only=True, help_text="All that stops the first open step."
    )
    concerns = ConcernSerializer(many=True, read_only=True)
    amends = s.ListField(
        child=s.CharField(), read_only=True, help_text="The parts of the signed report that it would change."
    )


class OutcomeSerializer(s.Serializer[Any]):
    message = s.CharField()
    state = s.CharField(source="case.state")
    revision = s.IntegerField(source="case.revision")
    report = s.IntegerField(source="report.pk", allow_null=True)


class OpinionSerializer(s.ModelSerializer[Opinion]):
    author = s.CharField()
    findings = FindingsSerializer()

    class Meta:
        model = Opinion
        fields = ("id", "step", "author", "at", "result", "findings", "reason", "acknowledged")


class SecondOpinionSerializer(s.ModelSerializer[SecondOpinion]):
    reader = s.IntegerField(source="reader_id", min_value=1, max_value=LARGEST_ID)

    class Meta:
        model = SecondOpinion
        fields = ("id", "reader", "asked_by", "asked_at", "answer")
        read_only_fields = ("asked_by", "asked_at", "answer")


class ColleagueSerializer(s.Serializer[Any]):
    id = s.IntegerField()
    name = s.CharField()


class SignoutSerializer(s.Serializer[Any]):
    state = s.CharField()
    revision = s.IntegerField()
    blind = s.BooleanField()
    steps = s.ListField(child=s.CharField(), help_text="The steps that you may take now.")
    opinions = OpinionSerializer(many=True)
    second_opinions = SecondOpinionSerializer(many=True)
    colleagues = ColleagueSerializer(many=True, help_text="Who can be asked for a second opinion.")


class ReportSerializer(s.ModelSerializer[Report]):
    status = s.CharField(help_text="`final` or `amended`.")
    accession = s.CharField(source="content.accession")
    findings = FindingsSerializer()
    content = s.DictField(help_text="Every word of the report as it was signed, with the patient's details.")
    pdf: Any = s.HyperlinkedIdentityField("api-report-pdf")
    fhir: Any = s.HyperlinkedIdentityField("api-report-fhir")

    class Meta:
        model = Report
        fields = (
            *("id", "sequence", "case", "accession", "patient", "version", "status", "result", "signed_at"),
            *("findings", "content", "pdf", "pdf_sha256", "fhir"),
        )


class FeedQuerySerializer(s.Serializer[Any]):
    after = s.IntegerField(min_value=0, max_value=2**63 - 1, default=0, help_text="The last call's `cursor`.")
    limit = s.IntegerField(min_value=1, max_value=500, default=100)


class FeedSerializer(s.Serializer[Any]):
    results = ReportSerializer(many=True)
    cursor = s.IntegerField(help_text="Store it once the results are safe, and send it as `after`.")
    more = s.BooleanField()


class LookBackSerializer(s.ModelSerializer[LookBack]):
    outcome = s.ChoiceField(LookBack.Outcome.choices)
    note = _text(2000)

    class Meta:
        model = LookBack
        fields = ("id", "case", "earlier", "past", "opened_at", "outcome", "note", "closed_by", "closed_at")
        read_only_fields = ("case", "earlier", "past", "opened_at", "closed_by", "closed_at")

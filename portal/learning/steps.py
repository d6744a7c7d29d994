"""Where a new lab stands on the way from the starter to a validated model of its own."""

from dataclasses import dataclass

from django.urls import reverse

from annotations.learning import gate
from annotations.models import ModelVersion, Study, TrainingRun
from portal.archive.importing import progress_of_archive


@dataclass(frozen=True)
class Step:
    title: str
    words: str
    done: bool
    url: str = ""
    button: str = ""


def first_steps(live: ModelVersion) -> list[Step]:
    archive = progress_of_archive()
    run = (
        TrainingRun.objects.filter(baseline=live, candidate__isnull=False).select_related("candidate").first()
    )
    if run and run.comparison and run.comparison["verdict"] == gate.BLOCKED:
        run = None
    model = run.candidate if run and run.candidate else live
    taught, study = (
        model.card.get("results", {}).get("learnt", False),
        Study.objects.filter(model=model).first(),
    )
    brought = f"It has {archive['cases']} cases, and {archive['waiting']} images wait for the model."
    return [
        Step(
            "Bring in old cases",
            brought
            if archive["cases"]
            else "About 60 with known results, a third of them abnormal. Signed cases count too.",
            taught or (archive["cases"] > 0 and not archive["waiting"]),
            reverse("archive"),
            "Open the archive",
        ),
        Step("Teach the model", "A quick refit learns from some of the patients, in about a minute.", taught),
        Step(
            "Read and sign the study",
            "It shows what the model misses and what it clears, on the other patients.",
            model.validated,
            reverse("study", args=[study.pk]) if study else "",
            "Open the study",
        ),
        Step(
            "Promote it",
            "The worklist then shows its suggestions.",
            taught and model.live,
            reverse("training-run", args=[run.pk]) if run else "",
            "Open the run",
        ),
    ]

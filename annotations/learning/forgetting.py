"""Taking an erased patient out of the snapshots and studies, and saying which models have learnt from her."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from annotations.learning.snapshots import content_hash
from annotations.learning.subjects import stop_runs
from annotations.models import Image, ModelVersion, Snapshot, SnapshotCase, SnapshotCell, Study, TrainingRun
from annotations.models.learning import Split


class Traces:
    """A snapshot may hold an image that was hers then, or one that has proved to be hers since."""

    def __init__(self, keys: Collection[UUID], references: Collection[int], images: QuerySet[Image]) -> None:
        self.image_ids = set(images.values_list("pk", flat=True))
        self.cells = SnapshotCell.objects.filter(Q(subject__in=keys) | Q(cell__image__in=images))
        self.cases = SnapshotCase.objects.filter(Q(subject__in=keys) | Q(reference__in=references))
        self.others: list[SnapshotCase] = []
        if images.filter(moved=True).exists():
            rest = SnapshotCase.objects.exclude(pk__in=self.cases).iterator()
            self.others = [case for case in rest if self.image_ids.intersection(case.image_ids)]

    def snapshots(self, splits: Collection[str] = Split.values) -> set[int]:
        found = {case.snapshot_id for case in self.others if case.split in splits}
        for rows in (self.cells, self.cases):
            found.update(rows.filter(split__in=splits).values_list("snapshot", flat=True).distinct())
        return found

    def models(self) -> list[ModelVersion]:
        """Those trained on her, and those that were made from them."""
        trained, taught = self.snapshots([Split.TRAINING]), {}
        for version in ModelVersion.objects.order_by("id").only("name", "live", "parent", "snapshot"):
            if version.snapshot_id in trained or version.parent_id in taught:
                taught[version.pk] = version
        return list(taught.values())

    def remove(self) -> list[Study]:
        """Returns the studies that had a case of hers. Their totals stay as they were."""
        snapshots, cells = self.snapshots(), set(self.cells.values_list("cell", flat=True))
        runs = TrainingRun.objects.filter(snapshot__in=snapshots)
        stop_runs(runs, "A patient in it was erased. Start it again.")
        for pk, comparison in runs.exclude(comparison=None).values_list("pk", "comparison"):
            assert comparison is not None
            comparison["differing"] = [
                one for one in comparison.get("differing", ()) if one["cell"] not in cells
            ]
            runs.filter(pk=pk).update(comparison=comparison)
        studies = [
            study for study in Study.objects.filter(snapshot__in=snapshots) if self._remove_from(study)
        ]
        self.cells.delete()
        self.cases.delete()
        for case in self.others:
            kept = [image for image in case.images if image[0] not in self.image_ids]
            SnapshotCase.objects.filter(pk=case.pk).update(images=kept)
        for snapshot in Snapshot.objects.filter(pk__in=snapshots):
            _describe_again(snapshot)
        return studies

    def _remove_from(self, study: Study) -> bool:
        hers = set(
            map(str, self.cases.filter(snapshot=study.snapshot_id).values_list("reference", flat=True))
        )
        figures = study.figures
        if not (rows := [row for row in figures["rows"] if row["case"] in hers]):
            return False
        figures["erased_misses"] = figures.get("erased_misses", 0) + len(hers.intersection(figures["misses"]))
        figures["erased"] = figures.get("erased", 0) + len(rows)
        figures["rows"] = [row for row in figures["rows"] if row not in rows]
        figures["misses"] = [name for name in figures["misses"] if name not in hers]
        Study.objects.filter(pk=study.pk).update(figures=figures)
        return True


def _describe_again(snapshot: Snapshot) -> None:
    """Its first hash stays, since models and signed studies quote it."""
    counts, results, patients = {}, {}, {}
    for side in Split.values:
        cells, cases = snapshot.cells.filter(split=side), snapshot.cases.filter(split=side)
        counts[side] = dict(cells.values_list("label").annotate(Count("id")))
        results[side] = dict(cases.values_list("result").annotate(Count("id")))
        patients[side] = cells.values("subject").union(cases.values("subject")).count()
    remaining = content_hash(
        snapshot.cells.select_related("cell__image").iterator(), snapshot.cases.iterator()
    )
    Snapshot.objects.filter(pk=snapshot.pk).update(
        remaining_sha256=remaining, counts=counts, results=results, patients=patients
    )

"""Learning a lab from its cases' results, with no cell labels.

In a negative case every candidate is normal or debris. In an abnormal case the worst-looking ones are taken
for the lesion, and are chosen again as the model improves. A reader's label of a cell outranks both.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.special import expit

from diagnosis.cases.known import ImageCells, KnownCase
from diagnosis.cases.thresholds import MISS_RATE, MISS_RATES, calibration, clear_threshold, fit_rule
from diagnosis.cells.features import COUNT
from diagnosis.decision.bags import bag_of, chance_of_lesion
from diagnosis.labels import ABNORMAL, HIGH_GRADE_RESULTS, NORMAL, NOT_A_CELL
from diagnosis.model.correction import Correction, log_odds
from diagnosis.model.fitting import PREVALENCE
from diagnosis.model.folder import Model
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import Array, Bag

MIN_PATIENTS = 6  # With an abnormal result, and again with a negative one.
FOLDS, ROUNDS = 10, 3
LESION_CELLS_A_PART = 6
RIDGE = 0.01
# The starter's own cells keep the correction from straying, with this weight against the lab's 1.
ANCHORS, ANCHOR_WEIGHT = 1500, 0.02
# Results that the cells do not predict teach nothing, and their thresholds would be chance.
LEAST_AUC, SIGNIFICANCE = 0.75, 0.005
# A slide is cut into parts for thinning, and only its worst cells and a sample of the rest are kept.
LARGEST_FIELD, PARTS_OF_SLIDE, KEPT_OF_SLIDE = 1000, 8, 2000
MOST_NORMAL_CELLS, MOST_FAMILIAR = 60_000, 4000
# The correction learns the lab's debris, so less comes off the detector's odds than in a lab never seen.
DETECTOR_BIAS = 1.0
SURE = 2.1  # And thinned cases guard a lone lesion, so one cell must be surer to rule out NILM.


@dataclass(frozen=True)
class Cells:
    """A case's cells, as a model with no correction scores them."""

    patient: str
    result: str
    features: Array
    scores: Array
    abnormal: Array
    cell_probability: Array
    said: Array  # By a reader: 1 for abnormal, 0 for normal or debris, and else -1.
    parts: list[Array]  # The rows of each field, or of each part of a slide.
    left_out: list[int]  # For each part, the normal cells that have no row.


def learn_from_results(
    model: Model,
    cases: Iterable[KnownCase],
    *,
    miss_rate: float = MISS_RATE,
    seen: Collection[str] = (),
    progress: Progress = quietly,
) -> Model:
    """Give it all the cases each time. Its card's `results` says what was learnt, or why nothing was.

    Patients that are `seen` have taught the model before, beyond what `out_of_fold` undoes, so
    their cases set no threshold.
    """
    model, seen = model.without_results(), set(seen)
    known = [
        _scored(model, case) for case in cases if case.images and (case.is_abnormal or case.result == NORMAL)
    ]
    card = {"cases": dict(Counter(case.result for case in known)), "learnt": False}
    if note := _too_few([case for case in known if case.patient not in seen]):
        return replace(model, card=model.card | {"results": card | {"note": note}})

    model = replace(model, rule=replace(model.rule, detector_bias=DETECTOR_BIAS, sure=SURE))
    fold_of, unseen = _deal(known), list[tuple[bool, list[Bag]]]()
    for fold in tracked(range(FOLDS), "Learning from the results", progress):
        correction = _fit(model, [case for case in known if fold_of[case.patient] != fold])
        tried = [case for case in known if fold_of[case.patient] == fold and case.patient not in seen]
        unseen += [(case.result != NORMAL, _bags(model, correction, case)) for case in tried]
    normal, abnormal = ([bags for kind, bags in unseen if kind == wanted] for wanted in (False, True))
    rows = calibration(normal, abnormal, model.rule)

    test = scipy.stats.mannwhitneyu(
        rows.abnormal @ model.rule.weights, rows.normal @ model.rule.weights, alternative="greater"
    )
    card["auc"] = auc = round(float(test.statistic) / (len(normal) * len(abnormal)), 3)
    if auc < LEAST_AUC or test.pvalue > SIGNIFICANCE:
        note = (
            f"The cells do not tell these abnormal cases from the negative ones well enough (AUC {auc:.2f}), "
            "so the safe thresholds stay. Check that each result belongs to its case, and add more cases."
        )
        return replace(model, rule=model.safe_rule, card=model.card | {"results": card | {"note": note}})

    rule, correction = fit_rule(rows, model.rule, miss_rate), _fit(model, known)
    cells = np.concatenate(
        [case.features[:: 1 + len(case.features) * len(known) // MOST_FAMILIAR] for case in known]
    )
    correction = replace(correction, familiar=model.classifier.basis(cells).astype(np.float16))
    note = "No case is high grade, so cells that look high grade keep their scores. Add some to clear more."
    card |= {
        "learnt": True,
        "note": note if correction.spares_high_grade else "",
        "miss_rate": miss_rate,
        "clear_by_miss_rate": [[rate, clear_threshold(rows, rule, rate)] for rate in MISS_RATES],
    }
    model = replace(model, correction=correction, rule=rule, card=model.card | {"results": card})
    return replace(model, rule=model.rule_screening_for(cells))


def lacking(results: Iterable[tuple[str, str]]) -> dict[str, int]:
    """How many more patients of each kind are needed, given each case's patient and result."""
    patients = {(patient, "negative" if result == NORMAL else "abnormal") for patient, result in results}
    have = Counter(kind for _, kind in patients)
    return {kind: MIN_PATIENTS - have[kind] for kind in ("abnormal", "negative") if have[kind] < MIN_PATIENTS}


def _too_few(cases: Sequence[Cells]) -> str:
    missing = lacking((case.patient, case.result) for case in cases)
    more = " and ".join(f"{count} more {kind} case{'s' * (count > 1)}" for kind, count in missing.items())
    return more and f"Learning from results needs {more}, each of another patient. The safe thresholds stay."


def _scored(model: Model, case: KnownCase) -> Cells:
    if unseen := model.out_of_fold.get(case.patient):
        model = replace(model, classifier=unseen)
    columns, parts, left_out, start = [], [], [], 0
    for image in case.images:
        scores, abnormal = model.scores(image.features)
        said = np.full(len(abnormal), -1)
        for row, label in image.labels.items():
            said[row] = 1 if label in ABNORMAL else 0 if label in (NORMAL, NOT_A_CELL) else -1
        kept = _kept(image, abnormal)
        columns.append(
            [
                each[kept]
                for each in (image.features[:, :COUNT], scores, abnormal, image.cell_probability, said)
            ]
        )
        count = 1 if len(abnormal) <= LARGEST_FIELD else PARTS_OF_SLIDE
        parts += [start + np.arange(first, len(kept), count) for first in range(count)]
        left_out += [(len(abnormal) - len(kept)) // count] * count
        start += len(kept)
    features, scores, abnormal, cell_probability, said = map(np.concatenate, zip(*columns, strict=True))
    return Cells(
        case.patient, case.result, features, scores, abnormal, cell_probability, said, parts, left_out
    )


def _kept(image: ImageCells, abnormal: Array) -> Array:
    worst = np.argsort(-abnormal)[:KEPT_OF_SLIDE]
    sample = np.random.default_rng(0).permutation(len(abnormal))[:KEPT_OF_SLIDE]
    return np.unique(np.concatenate([worst, sample, np.array(list(image.labels), int)]))


def _deal(cases: Sequence[Cells]) -> dict[str, int]:
    """Patients go to the folds in turn, the gravest first, so that each fold has its share of every kind."""
    in_turn = sorted(
        cases, key=lambda case: (case.result not in HIGH_GRADE_RESULTS, case.result == NORMAL, case.result)
    )
    return {patient: place % FOLDS for place, patient in enumerate(dict.fromkeys(c.patient for c in in_turn))}


def _bags(model: Model, correction: Correction, case: Cells) -> list[Bag]:
    scores, abnormal = correction.apply(case.features, case.scores, case.abnormal)
    bags = []
    for rows, left_out in zip(case.parts, case.left_out, strict=True):
        predictions = model.label(scores[rows], abnormal[rows], np.zeros(len(rows)))
        bag = bag_of(predictions, case.cell_probability[rows], model.rule)
        bags.append(replace(bag, normal=bag.normal + left_out))
    return bags


def _fit(model: Model, cases: Sequence[Cells]) -> Correction:
    basis, chance = model.classifier.basis, np.random.default_rng(0)
    spares = np.array(not any(case.result in HIGH_GRADE_RESULTS for case in cases))
    correction = Correction(
        basis.mean, basis.deviation, np.zeros(COUNT + 1, np.float32), spares, basis.axes[:0]
    )
    negatives, positives = ([c for c in cases if (c.result != NORMAL) == kind] for kind in (False, True))

    # A block is features, the uncorrected chances, the truth, and the weight of all its rows together.
    anchors = model.memory[chance.permutation(len(model.memory))[:ANCHORS]]
    fixed = [
        (
            anchors.features,
            model.classifier.scores(anchors.features)[1],
            anchors.labels != NORMAL,
            ANCHOR_WEIGHT,
        )
    ]
    for case in negatives:
        rows = chance.permutation(len(case.said))[: MOST_NORMAL_CELLS // len(negatives)]
        fixed.append(
            (
                case.features[rows],
                case.abnormal[rows],
                case.said[rows] == 1,
                (1 - PREVALENCE) / len(negatives),
            )
        )
    for _ in range(ROUNDS):
        blocks = list(fixed)
        for case in positives:
            rows = np.union1d(lesion_rows(model, correction, case), np.flatnonzero(case.said >= 0))
            blocks.append(
                (case.features[rows], case.abnormal[rows], case.said[rows] != 0, PREVALENCE / len(positives))
            )
        correction = _logistic(correction, blocks)
    return correction


def lesion_rows(model: Model, correction: Correction, case: Cells) -> Array:
    _, abnormal = correction.apply(case.features, case.scores, case.abnormal)
    chances = np.where(case.said == 0, 0, chance_of_lesion(abnormal, case.cell_probability, model.rule))
    return np.concatenate([rows[np.argsort(-chances[rows])[:LESION_CELLS_A_PART]] for rows in case.parts])


def _logistic(start: Correction, blocks: Sequence[tuple[Array, Array, Array, float]]) -> Correction:
    """Ridge logistic regression with each cell's own log odds as its offset, which scikit-learn lacks."""
    features, abnormal, truth = (np.concatenate([block[column] for block in blocks]) for column in range(3))
    shares = np.concatenate([np.full(len(block[2]), block[3] / len(block[2])) for block in blocks])
    inputs, offsets = start.inputs(features), log_odds(abnormal)

    def loss(weights: Array) -> tuple[float, Array]:
        odds, slopes = offsets + inputs @ weights.astype(np.float32), np.append(weights[:-1], 0)
        errors = (shares * (expit(odds) - truth)).astype(np.float32)
        value = shares @ (np.logaddexp(0, odds) - truth * odds) + RIDGE / 2 * slopes @ slopes
        return value, errors @ inputs + RIDGE * slopes

    found = scipy.optimize.minimize(
        loss, start.weights.astype(float), jac=True, method="L-BFGS-B", options={"maxiter": 60}
    )
    return replace(start, weights=found.x.astype(np.float32))

"""`q-fuzzy`: measurements of nucleus and cytoplasm, chosen by a quantum-behaved swarm, for fuzzy k-NN."""

from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from diagnosis.methods.classifiers import Forest, FuzzyKnn, NaiveBayes, Svm
from diagnosis.methods.parts import Estimator, FeatureExtractor, Step, pipeline
from diagnosis.methods.q_fuzzy.measurements import Measurements
from diagnosis.methods.q_fuzzy.selection import QuantumSwarm, Relief, Sequential, Swarm

OPTIONS = {
    "selector": ("qpso", "all", "pso", "relief", "sequential"),
    "classifier": ("fuzzy-knn", "naive-bayes", "svm", "random-forest"),
    "neighbours": ("4", "2", "3", "5", "6", "7"),
    # What scores a choice of features. Thousands of trials of an SVM or a forest take hours.
    "judge": ("fuzzy-knn", "classifier"),
}
ROUNDS = 200


def build(
    *, seed: int, effort: float, selector: str, classifier: str, neighbours: str, judge: str
) -> tuple[FeatureExtractor, Estimator]:
    classifiers: dict[str, Estimator] = {
        "fuzzy-knn": FuzzyKnn(int(neighbours)),
        "naive-bayes": NaiveBayes(),
        "svm": Svm(),
        "random-forest": Forest(seed=seed),
    }
    scorer = clone(classifiers[classifier if judge == "classifier" else judge])
    rounds = max(2, round(ROUNDS * effort))
    selectors: dict[str, list[Step]] = {
        "qpso": [QuantumSwarm(scorer, rounds=rounds, seed=seed)],
        "all": [],
        "pso": [Swarm(scorer, rounds=rounds, seed=seed)],
        "relief": [Relief(seed=seed)],
        "sequential": [Sequential(scorer, seed=seed)],
    }
    return Measurements(), pipeline(StandardScaler(), *selectors[selector], classifiers[classifier])

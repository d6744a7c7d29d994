"""A model's folder, its classifier, and fitting that classifier."""

METHOD = "fusion-svm"

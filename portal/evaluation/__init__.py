"""The commands that measure a method or a model on a data set."""

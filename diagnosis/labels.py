"""The labels that a cell can carry."""

NORMAL = "NILM"
BETHESDA = (NORMAL, "ASC-US", "LSIL", "ASC-H", "HSIL", "SCC")
LOW_GRADE = ("ASC-US", "LSIL")
HIGH_GRADE = ("ASC-H", "HSIL", "SCC")

# These two come from readers and data sets. A model learns from them but never suggests them.
UNGRADED = "abnormal"
NOT_A_CELL = "not-a-cell"

ABNORMAL = (*LOW_GRADE, *HIGH_GRADE, UNGRADED)
LSIL_OR_WORSE = ("LSIL", *HIGH_GRADE, UNGRADED)
NETWORK_CLASSES = (*BETHESDA, NOT_A_CELL)

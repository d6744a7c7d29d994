"""The details of an HPV test, beside its result."""

from collections.abc import Collection
from itertools import combinations

from django.db.models import TextChoices

GENOTYPES = ("16", "18/45", "other")
HPV_DETAILS = ("hpv_genotype", "hpv_assay", "hpv_tested_on", "hpv_reason")


class HpvReason(TextChoices):
    PRIMARY = "primary", "Primary screening"
    CO_TEST = "co_test", "Co-test"
    REFLEX = "reflex", "Reflex test"
    FOLLOW_UP = "follow_up", "Follow-up"
    TEST_OF_CURE = "test_of_cure", "Test of cure"
    OTHER = "other", "Other reason"


def genotype_of(found: Collection[str]) -> str:
    """The stored value for one genotype or several, such as "16,other"."""
    return ",".join(genotype for genotype in GENOTYPES if genotype in found)


GENOTYPE_CHOICES = [
    (genotype_of(found), " and ".join(found).replace("other", "other high-risk"))
    for count in (1, 2, 3)
    for found in combinations(GENOTYPES, count)
]

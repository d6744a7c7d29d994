"""How a specimen was prepared. The order and the report use the same words."""

from django.db.models import TextChoices


class Specimen(TextChoices):
    CONVENTIONAL = "conventional", "Conventional smear"
    LIQUID_BASED = "liquid_based", "Liquid-based"
    OTHER = "other", "Other preparation"

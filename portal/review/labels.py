"""How a label is shown. The model's suggestion and a person's label never look alike."""

from typing import Any

from django import template
from django.utils.html import format_html

from annotations.models import LabLabel
from annotations.review.labels import BUILT_IN, UNSURE, title
from diagnosis.labels import BETHESDA, HIGH_GRADE, LOW_GRADE, NORMAL, NOT_A_CELL, UNGRADED

register = template.Library()

PRIORITIES = {
    "flagged": ("Look first", "warning"),
    "normal": ("Routine", ""),
    "none": ("Not judged", "uncertain"),
}

TONES = {
    **dict.fromkeys(HIGH_GRADE, "high"),
    **dict.fromkeys((*LOW_GRADE, UNGRADED), "low"),
    NORMAL: "normal",
    NOT_A_CELL: "",
    UNSURE: "uncertain",
}
KEYS = {
    **{name: str(number) for number, name in enumerate(BETHESDA, 1)},
    UNGRADED: "A",
    NOT_A_CELL: "X",
    UNSURE: "U",
}
LAB_KEYS = "7890"


@register.filter
def words(label: str) -> str:
    return title(label)


@register.filter
def tone(label: str) -> str:
    return TONES.get(label, "info")


@register.simple_tag
def suggested(label: str) -> str:
    badge = '<span class="badge suggested {}" title="Suggested by the model">{}?</span>'
    return format_html(badge, tone(label), title(label))


@register.simple_tag
def priority(suggestion: str) -> str:
    """What pages say in place of a suggestion, until the lab has proved the model."""
    words, shade = PRIORITIES["normal" if suggestion == NORMAL else "flagged" if suggestion else "none"]
    return format_html(
        '<span class="badge suggested {}" title="The model is not validated here">{}</span>', shade, words
    )


@register.simple_tag
def confirmed(label: str) -> str:
    return format_html('<span class="badge confirmed {}">{}</span>', tone(label), title(label))


def labels_on_offer() -> list[dict[str, Any]]:
    """Every label that a reader can give, with its key."""
    own = list(LabLabel.objects.values_list("name", flat=True))
    keys = KEYS | dict(zip(own, LAB_KEYS, strict=False))
    return [
        {
            "name": name,
            "text": title(name),
            "short": "Abnormal" if name == UNGRADED else title(name),
            "tone": tone(name),
            "key": keys.get(name),
            "own": name in own,
        }
        for name in (*BUILT_IN, *own)
    ]

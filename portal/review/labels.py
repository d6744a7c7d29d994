"""How a label is shown. The model's suggestion and a person's label never look alike."""

from django import template
from django.utils.html import format_html

from diagnosis.labels import HIGH_GRADE, LOW_GRADE, NORMAL, NOT_A_CELL, UNGRADED

register = template.Library()

WORDS = {UNGRADED: "Abnormal, ungraded", NOT_A_CELL: "Not a cell", "unsure": "Unsure"}
TONES = {
    **dict.fromkeys(HIGH_GRADE, "high"),
    **dict.fromkeys((*LOW_GRADE, UNGRADED), "low"),
    NORMAL: "normal",
    NOT_A_CELL: "",
    "unsure": "uncertain",
}


@register.filter
def words(label: str) -> str:
    return WORDS.get(label, label)


@register.filter
def tone(label: str) -> str:
    return TONES.get(label, "info")


@register.simple_tag
def suggested(label: str) -> str:
    return format_html(
        '<span class="badge suggested {}" title="Suggested by the model">{}?</span>', tone(label), words(label)
    )


@register.simple_tag
def confirmed(label: str) -> str:
    return format_html('<span class="badge confirmed {}">{}</span>', tone(label), words(label))

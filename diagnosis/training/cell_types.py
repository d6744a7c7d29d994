"""Squamous cells as the textbooks describe them, in numbers that a painter can follow."""

from dataclasses import dataclass

from diagnosis.labels import NORMAL, UNGRADED

Span = tuple[float, float]
Stain = tuple[float, float, float]  # optical densities of red, green and blue

TEAL, BLUE, VIOLET = (1.5, 0.8, 0.7), (1.45, 1.0, 0.55), (1.15, 1.25, 0.6)
PINK, ROSE, ORANGE = (0.5, 1.55, 0.95), (0.35, 1.4, 1.25), (0.25, 1.1, 1.65)
CYANOPHILIC, KERATINISED = (TEAL, BLUE, VIOLET), (ROSE, ORANGE, PINK)


@dataclass(frozen=True)
class CellType:
    label: str
    share: float
    nuclear_area: Span  # µm²
    nc_ratio: Span  # of areas
    ink: Span  # the nucleus's optical density, over the cytoplasm's
    stains: tuple[Stain, ...]
    depth: Span  # the cytoplasm's optical density
    angular: float  # the chance of a polygon, not an oval
    company: int  # the most cells that lie with it
    cavity: bool = False


MATURE = CYANOPHILIC + KERATINISED
SUPERFICIAL = CellType(NORMAL, 0.06, (14, 32), (0.008, 0.02), (0.6, 1.8), MATURE, (0.1, 0.55), 1, 2)
INTERMEDIATE = CellType(NORMAL, 0.12, (32, 68), (0.02, 0.05), (0.25, 1.0), MATURE, (0.1, 0.55), 0.9, 2)
PARABASAL = CellType(NORMAL, 0.17, (35, 80), (0.1, 0.3), (0.18, 0.7), CYANOPHILIC, (0.15, 0.85), 0.1, 4)
METAPLASTIC = CellType(NORMAL, 0.17, (38, 85), (0.06, 0.22), (0.2, 0.75), CYANOPHILIC, (0.25, 1.0), 0.7, 4)
KOILOCYTE = CellType("LSIL", 0.15, (50, 170), (0.06, 0.17), (0.4, 1.5), MATURE, (0.25, 0.9), 0.5, 3, True)
LOW_GRADE = CellType("LSIL", 0.06, (115, 240), (0.08, 0.25), (0.4, 1.4), MATURE, (0.15, 0.7), 0.8, 2)
DYSKERATOTIC = CellType(UNGRADED, 0.13, (35, 120), (0.1, 0.4), (0.45, 1.6), KERATINISED, (0.45, 1.3), 0.5, 6)
HIGH_GRADE = CellType("HSIL", 0.14, (50, 150), (0.3, 0.75), (0.5, 1.5), CYANOPHILIC, (0.2, 1.0), 0.3, 8)
CELL_TYPES = (
    SUPERFICIAL,
    INTERMEDIATE,
    PARABASAL,
    METAPLASTIC,
    KOILOCYTE,
    LOW_GRADE,
    DYSKERATOTIC,
    HIGH_GRADE,
)

"""The `--effort` option, which every command that trains takes."""

from argparse import ArgumentParser, ArgumentTypeError

MOST_EFFORT = 100


def add_effort_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--effort",
        type=effort,
        default=1.0,
        help="multiplies training examples, search rounds and trees; 0.1 is a quick try",
    )


def effort(text: str) -> float:
    if not 0 < float(text) <= MOST_EFFORT:
        raise ArgumentTypeError(f"must be over 0, and at most {MOST_EFFORT}")
    return float(text)

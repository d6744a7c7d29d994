"""The folder that holds what a lab keeps on this machine."""

import secrets
from pathlib import Path

from annotations.storage.cache import locked
from annotations.storage.disk import draft_of, move_into_place


def secret_key(folder: Path) -> str:
    """Return this machine's copy of the key, making the folder and a key on first use."""
    path = folder / "secret-key"
    if not path.exists():
        with locked(folder):  # Processes that start together must all read the same key.
            if not path.exists():
                save_secret_key(folder, secrets.token_urlsafe(50))
    return path.read_text().strip()


def save_secret_key(folder: Path, key: str) -> None:
    with draft_of([key.encode()], folder) as draft:
        move_into_place(draft, folder / "secret-key")

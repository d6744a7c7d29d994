import errno


class Refused(Exception):
    """Nothing was changed. The message is a sentence for the user."""


class Stale(Refused):
    """Someone else reviewed these cells after the reader last saw them."""

    def __init__(self, cell_ids: list[int]) -> None:
        super().__init__("Someone else has reviewed this in the meantime. Look at their label first.")
        self.cell_ids = cell_ids


class StorageDown(OSError):
    """The S3 server cannot be reached, or says no."""


def is_full_disk(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

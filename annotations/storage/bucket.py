"""Files on S3, where an object appears only when its upload is complete."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.files import File
from storages.backends.s3 import S3Storage

from annotations.errors import StorageDown


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] == "NoSuchKey":
            raise FileNotFoundError(str(error)) from error
        raise StorageDown(str(error)) from error


class BucketStorage(S3Storage):
    _open = _as_os_errors()(S3Storage._open)
    _save = _as_os_errors()(S3Storage._save)
    delete = _as_os_errors()(S3Storage.delete)
    exists = _as_os_errors()(S3Storage.exists)
    listdir = _as_os_errors()(S3Storage.listdir)
    size = _as_os_errors()(S3Storage.size)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # A fork must not share its parent's connections, and the pickled state leaves them out.
        os.register_at_fork(after_in_child=lambda: self.__setstate__(self.__getstate__()))

    @property
    def drafts(self) -> Path:
        return settings.DATA_DIR / "drafts"

    def adopt(self, draft: Path, name: str) -> None:
        with draft.open("rb") as content:
            self._save(name, File(content))

    @contextmanager
    def stream(self, name: str) -> Iterator[IO[bytes]]:
        """Unlike `open`, this does not download the whole object first."""
        with _as_os_errors(), closing(self.bucket.Object(self._normalize_name(name)).get()["Body"]) as body:
            yield body

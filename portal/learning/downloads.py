from collections.abc import Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header


def zip_download(pieces: Iterator[bytes], name: str) -> StreamingHttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.zip")
    return StreamingHttpResponse(
        pieces, content_type="application/zip", headers={"Content-Disposition": disposition}
    )

import io
from types import SimpleNamespace

import environ
import pytest
from botocore.awsrequest import AWSResponse
from django.core.exceptions import ImproperlyConfigured

from annotations.storage.bucket import BucketStorage
from portal.server.bucket import bucket_at


@pytest.mark.parametrize(
    "url", ["s3://lab", "127.0.0.1/lab", "http://127.0.0.1/", "http://a:b@127.0.0.1/lab"]
)
def test_an_address_with_no_server_or_no_bucket_is_refused(url):
    with pytest.raises(ImproperlyConfigured, match="https://HOST/BUCKET"):
        bucket_at(url, environ.Env())


def test_a_bucket_needs_its_own_key(monkeypatch):
    monkeypatch.setenv("CYTODESK_S3_ACCESS_KEY", "lab")
    monkeypatch.setenv("CYTODESK_S3_SECRET_KEY", "")
    with pytest.raises(ImproperlyConfigured, match="CYTODESK_S3_SECRET_KEY"):
        bucket_at("http://127.0.0.1/lab", environ.Env())


@pytest.mark.parametrize(("size", "requests"), [(10, 1), (9 << 20, 4)], ids=["whole", "in parts"])
def test_an_upload_over_https_carries_no_checksum_that_is_not_required(monkeypatch, size, requests):
    for name in ("CYTODESK_S3_ACCESS_KEY", "CYTODESK_S3_SECRET_KEY"):
        monkeypatch.setenv(name, "lab")
    bucket, sent = BucketStorage(**bucket_at("https://127.0.0.1/lab", environ.Env())["OPTIONS"]), []

    def answer_in_place_of_the_store(request, **_):
        sent.append(str(dict(request.headers)).lower())
        body = b"<Result><UploadId>1</UploadId></Result>" if request.method == "POST" else b""
        return AWSResponse(request.url, 200, {"ETag": "1"}, SimpleNamespace(stream=lambda: [body]))

    bucket.connection.meta.client.meta.events.register("before-send", answer_in_place_of_the_store)
    bucket.save("a", io.BytesIO(bytes(size)))
    assert len(sent) == requests
    assert [headers for headers in sent if "checksum" in headers or "aws-chunked" in headers] == []

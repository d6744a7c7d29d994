import subprocess

import pytest

from portal.benchmarks.scratch import scratch_lab
from tests.operations.servers import Redis, free_ports


class RedisWithTls(Redis):
    def prepare(self):
        command = super().prepare()
        self.certificate, [self.port] = self.folder / "certificate.pem", free_ports(1)
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -days 2"
        names = ["-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*request.split(), *names], cwd=self.folder, check=True, capture_output=True)
        tls = f"--tls-port {self.port} --tls-cert-file certificate.pem --tls-key-file key.pem"
        return [*command, *tls.split(), "--tls-auth-clients", "no"]


@pytest.fixture(scope="module")
def server():
    with RedisWithTls() as running:
        yield running


@pytest.mark.parametrize(
    ("host", "trusted", "answers"),
    [("127.0.0.1", False, False), ("127.0.0.1", True, True), ("localhost", True, False)],
    ids=["unknown signer", "the lab's own signer", "another name"],
)
def test_the_certificate_is_checked(server, host, trusted, answers):
    url = f"rediss://{host}:{server.port}/0" + (f"?ssl_ca_certs={server.certificate}" if trusted else "")
    with scratch_lab(REDIS_URL=url) as lab:
        said = lab.python("from portal.status.report import _messages; print(bool(_messages()))")
    assert said.strip() == str(answers)

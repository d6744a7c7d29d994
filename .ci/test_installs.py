"""Cytodesk, installed outside the checkout. It borrows this environment's 6 GB of dependencies."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import requests

from tests.fields import write_field
from tests.needs import CHECKOUT
from tests.site import running_site

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_serve_and_predict_work_when_installed(source, tmp_path):
    field_file = write_field(tmp_path / "field.jpg", seed=1)
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    install = [*PIP, "--python", home / "bin" / "python", "install", "--no-deps", source(tmp_path)]
    subprocess.run(install, check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    with running_site(tmp_path, program=[home / "bin" / "cytodesk"]) as site:
        assert site.python("import portal; print(portal.__file__)").startswith(str(packages))
        for path in ("/login/", "/static/css/site.css", "/static/vendor/openseadragon.min.js"):
            assert requests.get(site.url + path, timeout=60).status_code == 200
        served = site.submit(site.run("token", "camera").strip(), field_file, "A1")
        predicted = json.loads(site.run("predict", "--json", field_file))

    assert served["status"] == predicted["status"] == "assessed"
    assert len(served["cells"]) == len(predicted["cells"]) > 0

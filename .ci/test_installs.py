"""Cytodesk, installed outside the checkout."""

import json
import subprocess
import sys
import sysconfig
import uuid
import venv
from pathlib import Path

import requests
from PIL import Image

from diagnosis.datasets.drawn import draw_field
from tests.fields import write_field
from tests.needs import CHECKOUT
from tests.operations.lab import Lab
from tests.operations.servers import eventually
from tests.portal.reports.bench import HSIL
from tests.site import running_site

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ADD_A_PATHOLOGIST = """
from portal.accounts.models import User
from portal.accounts.tokens import issue_token
user = User.objects.create(username="alone", name="Lone Pathologist", is_admin=True, is_pathologist=True)
print(issue_token(user, user))
"""


def install(home, *arguments):
    venv.create(home, symlinks=True)
    subprocess.run([*PIP, "--python", home / "bin" / "python", "install", *arguments], check=True)
    return Path(sysconfig.get_path("purelib", vars={"base": home}))


def test_a_git_url_serves_and_predicts(tmp_path):
    """It borrows this environment's dependencies."""
    home, field = tmp_path / "environment", write_field(tmp_path / "field.jpg", seed=1)
    packages = install(home, "--no-deps", f"git+{CHECKOUT.as_uri()}")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    with running_site(tmp_path, "--queues", "uploads", program=[home / "bin" / "cytodesk"]) as site:
        assert site.python("import portal; print(portal.__file__)").startswith(str(packages))
        for path in ("/login/", "/static/css/site.css", "/static/vendor/openseadragon.min.js"):
            assert requests.get(site.url + path, timeout=60).status_code == 200
        served = site.submit(site.run("token", "camera").strip(), field, "A1")
        predicted = json.loads(site.run("predict", "--json", field))

    assert served["status"] == predicted["status"] == "assessed"
    assert len(served["cells"]) == len(predicted["cells"]) > 0


def test_the_default_install_is_small_and_takes_a_lab_from_upload_to_its_own_model(tmp_path, monkeypatch):
    monkeypatch.delenv("CYTODESK_INSTALLER", raising=False)
    home = tmp_path / "environment"
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT], check=True)
    packages = install(home, "-c", CHECKOUT / "constraints.txt", *tmp_path.glob("*.whl"))
    assert not [*packages.glob("torch*"), *packages.glob("nvidia*"), *packages.glob("skimage")]
    assert sum(path.stat().st_size for path in packages.rglob("*") if path.is_file()) <= 1000 * 10**6
    assert list(packages.glob("cytodesk-*/licenses/NOTICES.md"))

    with running_site(tmp_path, program=[home / "bin" / "cytodesk"]) as site:
        lab = Lab(site, site, site.python(ADD_A_PATHOLOGIST).strip())
        for seed in range(3):
            field, path = draw_field(seed, normal=10, high_grade=6, leukocytes=0), tmp_path / "field.png"
            Image.fromarray(field.pixels).save(path)
            image = site.submit(lab.token, path, f"A{seed}")
            for x, y, label in field.nuclei:
                mark = {"action": str(uuid.uuid4()), "x": round(x), "y": round(y), "label": label}
                lab.post(f"images/{image['id']}/cells/", json=mark)

        case = f"cases/{image['case']}"
        lab.post(f"{case}/confirm-patient/")
        form = {"revision": lab.get(f"{case}/sign-out/")["revision"], "findings": HSIL}
        report = lab.post(f"{case}/sign/", json=form)["report"]
        assert lab.ask("GET", f"reports/{report}/pdf/").content.startswith(b"%PDF")

        run = f"training-runs/{lab.post('training-runs/', json={'kind': 'refit'})['id']}/"
        eventually(lambda: lab.get(run)["finished_at"])
        lab.post(f"{run}promote/", json={"reason": "Tried."})
        assert (
            site.submit(lab.token, write_field(tmp_path / "next.jpg", seed=9), "B")["model"] != image["model"]
        )

        assert "cytodesk[train]" in lab.ask("POST", "training-runs/", json={"kind": "full"}).json()["detail"]
        for arguments in (["train", "--full"], ["evaluate", "deep-mlp", "anything"], ["benchmark", "load"]):
            done = subprocess.run([*site.program, *arguments], env=site.environment, capture_output=True)
            assert done.returncode == 1 and b'pip install "cytodesk[' in done.stderr
        assert lab.get("training-runs/")["count"] == 1

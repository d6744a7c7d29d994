"""A laptop's lab after its move to several machines."""

import json

import pytest
from django.core.management import CommandError

from tests.operations.servers import eventually


def test_a_restored_backup_gives_the_same_cases_reviews_reports_and_predictions(laptop, cluster, undisturbed):
    counts = {name: count for name, (count, _) in cluster.backed_up.items()}
    assert all(
        counts[name]
        for name in ("cases.Case", "annotations.Review", "reports.Report", "annotations.Prediction")
    )
    assert cluster.restored["contents"] == cluster.backed_up
    assert cluster.restored["audit_changed"] == []

    def seen(lab):
        paths = ["reports/1/", "reports/1/fhir/", *(f"images/{image}/" for image in undisturbed.images)]
        text = json.dumps([lab.get(path) for path in paths]).replace(lab.web.url, "")
        return json.loads(text), lab.ask("GET", "reports/1/pdf/").content

    assert seen(cluster) == seen(laptop)
    assert seen(cluster)[1].startswith(b"%PDF")


def test_the_machines_share_only_the_three_servers(laptop, cluster, undisturbed, slide):
    field, whole = cluster.send(undisturbed.field), cluster.send_in_pieces(slide)

    assert cluster.findings(field) == undisturbed.in_field
    assert cluster.findings(whole) == undisturbed.in_slide
    for machine in (cluster.web, cluster.workers):
        data = machine.folder / "data"
        kept = {path.relative_to(data).parts[0] for path in data.rglob("*") if path.is_file()}
        assert kept <= {"secret-key", "cache"}
        assert (data / "secret-key").read_text() == (laptop.web.folder / "data" / "secret-key").read_text()


def test_the_status_shows_real_workers_and_the_brokers_queues(either, undisturbed):
    def working():
        status = either.get("status/")
        return [queue["workers"] > 0 for queue in status["queues"]] == [True, True, False] and status

    status = eventually(working)
    assert status["broker_answers"] and status["storage_answers"] and status["disks"][0]["free"] > 0
    assert "No worker is serving the training queue." in status["problems"]

    with either.paused("uploads"):
        images = [either.send(undisturbed.field) for _ in range(2)]
        uploads, _, training = either.get("status/")["queues"]
    assert uploads["waiting"] == 2 and uploads["messages"] >= 1 and training["messages"] == 0
    assert [either.result(image)["status"] for image in images] == ["assessed"] * 2


def test_a_lab_on_s3_is_backed_up_and_a_spoilt_object_is_found(cluster, servers, undisturbed, tmp_path):
    sha256 = cluster.get(f"images/{undisturbed.images[0]}/")["sha256"]
    name, whole = f"originals/{sha256[:2]}/{sha256}", undisturbed.field.read_bytes()
    servers.s3.client.put_object(Bucket="lab", Key=f"files/{name}", Body=whole[::-1])
    try:
        with pytest.raises(CommandError, match=f"(?s)damaged\t{name}.*without 1 of"):
            cluster.web.run("backup", tmp_path)
    finally:
        servers.s3.client.put_object(Bucket="lab", Key=f"files/{name}", Body=whole)
    assert any(path.read_bytes().startswith(b"%PDF") for path in tmp_path.glob("files/*/*"))

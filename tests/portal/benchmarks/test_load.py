from portal.benchmarks.load.command import drive
from portal.benchmarks.load.ledger import lost_writes
from tests.desk import file_image
from tests.factories import confirm


def test_twenty_readers_and_five_cameras_get_no_error_and_lose_no_write(site):
    result = drive(site, seconds=1)

    assert result["examples"] == []
    assert (result["passed"], result["readers"], result["cameras"]) == (True, 20, 5)
    assert result["writes"]["images"] >= 10
    assert min(result["writes"]["reviews"], result["writes"]["drafts"]) >= 20
    assert result["writes"]["opinions"] >= 1


def test_a_write_that_is_missing_or_changed_is_found(case):
    image = file_image(case, ["NILM"])
    waiting = file_image(case, status="queued")
    review = confirm(image.cells.get()).reviews.get()
    given = [str(review.action), review.cell_id, review.reader]
    writes = {
        "reviews": [[*given, "NILM"], [*given, "HSIL"]],
        "images": [[one.pk, case.accession, one.sha256] for one in (image, waiting)],
        "drafts": [[case.pk, 1, "Never stored"]],
    }

    assert [line.split(":")[0] for line in lost_writes(writes)] == ["reviews", "images", "drafts"]

"""Two labs serve all these tests, since starting processes is most of their cost.

The laptop is backed up while it runs. That backup becomes the cluster: a web machine and a worker machine,
each with its own data folder, on PostgreSQL, Redis and S3.
"""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from diagnosis.datasets.drawn import draw_field
from portal.benchmarks.scratch import scratch_lab
from portal.benchmarks.slides.tiling import BARE, as_scanned, write_slide
from tests.operations.disks import small_disk
from tests.operations.lab import QUEUES, QUICK, Lab
from tests.operations.servers import Postgres, Redis, Seaweed
from tests.portal.reports.bench import HSIL


@pytest.fixture(scope="package")
def slide(tmp_path_factory):
    """A row of four regions, with a field in each."""
    field = as_scanned(draw_field(7, normal=8, high_grade=2).pixels)
    layout = np.full((1, 11), BARE)
    layout[0, 1::3] = 0
    return write_slide(tmp_path_factory.mktemp("slide") / "slide.tiff", [field], layout)


@pytest.fixture(scope="package")
def laptop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laptop")
    with small_disk(folder / "data"), scratch_lab(folder, **QUICK) as machine:
        token = machine.call("tests.operations.lab.add_one_who_may_do_everything")
        machine.start(*QUEUES)
        yield Lab(machine, machine, token)


@pytest.fixture(scope="package")
def undisturbed(laptop, slide):
    """A field, a slide and a signed case, and what is found in them when nothing goes wrong."""
    field = laptop.new_field()
    images = [laptop.send(field), laptop.send_in_pieces(slide)]
    in_field, in_slide = map(laptop.findings, images)
    assert in_field[0] == in_slide[0] == "assessed" and in_field[-1] and in_slide[-1]
    [(cell,)] = laptop.sql(f"SELECT min(id) FROM annotations_cell WHERE image_id = {images[0]}")
    case = f"cases/{laptop.case_of(images[1])}"
    laptop.post(f"{case}/confirm-patient/")
    form = {"revision": laptop.get(f"{case}/sign-out/")["revision"], "findings": HSIL}
    concerns = laptop.ask("POST", f"{case}/sign/", json=form).json().get("concerns")
    if concerns:
        laptop.post(f"{case}/sign/", json=form | {"acknowledged": [each["token"] for each in concerns]})
    return SimpleNamespace(field=field, in_field=in_field, in_slide=in_slide, images=images, cell=cell)


@pytest.fixture(scope="package")
def servers():
    with Postgres() as postgres, Redis() as redis, Seaweed() as s3:
        yield SimpleNamespace(postgres=postgres, redis=redis, s3=s3)


@pytest.fixture(scope="package")
def cluster(servers, laptop, undisturbed, tmp_path_factory):
    shared = {"DATABASE_URL": servers.postgres.url, "REDIS_URL": servers.redis.url, **servers.s3.variables}
    backups = tmp_path_factory.mktemp("backups")
    with ExitStack() as stack:
        web, workers = (
            stack.enter_context(scratch_lab(tmp_path_factory.mktemp(name), **shared, **QUICK))
            for name in ("web", "workers")
        )
        lab = Lab(web, workers, laptop.token)
        with laptop.someone_reviewing(undisturbed.cell):
            pass
        lab.backed_up = laptop.web.call("tests.operations.contents.backed_up", folder=str(backups))
        lab.restored = web.call("tests.operations.contents.after_a_restore", folder=str(backups))
        workers.spawn("serve", "--no-web", *QUEUES)
        web.start("--no-workers")
        yield lab


@pytest.fixture(params=["laptop", "cluster"])
def either(request):
    return request.getfixturevalue(request.param)

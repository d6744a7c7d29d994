"""What can be checked without a Docker engine."""

import json
import re
import shutil
import subprocess
import tomllib

from django.core.management import load_command_class

from portal.celery import QUEUES
from tests.needs import CHECKOUT, need


def config(**variables):
    need(program := shutil.which("docker-compose"), "docker-compose")
    command = [program, "--env-file", "/dev/null", "config", "--format", "json"]
    return subprocess.run(command, cwd=CHECKOUT, env=variables, capture_output=True, text=True)


def test_the_compose_file_serves_every_queue_and_opens_only_the_site_on_loopback():
    services = json.loads(config(DATABASE_PASSWORD="a", S3_SECRET_KEY="b").stdout)["services"]
    parser = load_command_class("portal.supervisor", "serve").create_parser("cytodesk", "serve")
    ours = [parser.parse_args(service["command"][1:]) for service in services.values() if "build" in service]

    assert sorted(queue for options in ours if options.no_web for queue in options.queues) == sorted(QUEUES)
    assert sum(options.no_workers for options in ours) == 1
    ports = [
        (name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())
    ]
    assert ports == [("web", "127.0.0.1")]


def test_every_documented_setting_reaches_the_containers_and_is_unset_by_default():
    manual = (CHECKOUT / "docs/integration/install.md").read_text()
    names = set(re.findall(r"^\| `((?:CYTODESK|OMP)_(?!S3|DATA)\w+)`", manual, re.MULTILINE))
    assert {"CYTODESK_IDLE_MINUTES", "CYTODESK_CACHE_GB", "OMP_NUM_THREADS"} <= names

    def environments(**variables):
        services = json.loads(config(DATABASE_PASSWORD="a", S3_SECRET_KEY="b", **variables).stdout)[
            "services"
        ]
        return [service["environment"] for service in services.values() if "build" in service]

    for given, bare in zip(environments(**dict.fromkeys(names, "7")), environments(), strict=True):
        assert {name: given.get(name) for name in names} == dict.fromkeys(names, "7")
        assert {name for name in names if bare.get(name) is not None} == {
            "CYTODESK_URL",
            "CYTODESK_TIME_ZONE",
        }


def test_there_is_no_default_password():
    refused = config()
    assert refused.returncode and "Set it in .env" in refused.stderr


def test_the_image_is_given_every_package_of_the_wheel():
    build = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    given = {line[1:] for line in (CHECKOUT / ".dockerignore").read_text().splitlines() if line[:1] == "!"}
    assert set(build["targets"]["wheel"]["packages"]) <= given
    assert all((CHECKOUT / name).exists() for name in given)

"""What an install gets must be what the code needs."""

import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from diagnosis import extras
from tests.needs import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
PACKAGES = ("annotations", "diagnosis", "portal")


def name_of(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_the_source_imports_only_declared_dependencies():
    source = "\n".join(path.read_text() for name in PACKAGES for path in (CHECKOUT / name).rglob("*.py"))
    imported = set(
        re.findall(r"^\s*(?:import|from(?= [\w.]+ import)) (\w+)[\w. ]*(?:,.*|\(|#.*)?$", source, re.M)
    )
    declared, providers = (
        set(map(name_of, [*PROJECT["dependencies"], *EXTRAS["train"], *EXTRAS["benchmarks"]])),
        packages_distributions(),
    )
    outside = imported - sys.stdlib_module_names - set(PACKAGES)

    assert "django" in outside
    assert {name for name in outside if declared.isdisjoint(map(name_of, providers.get(name, [])))} == set()


def test_every_dependency_is_pinned_by_version_alone():
    pins = [
        line for line in (CHECKOUT / "constraints.txt").read_text().splitlines() if not line.startswith("#")
    ]
    wanted = [*PROJECT["dependencies"], *sum(PROJECT["optional-dependencies"].values(), [])]

    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+", pin)] == []
    assert set(map(name_of, wanted)) - set(map(name_of, pins)) == set()


@pytest.fixture
def run(tmp_path):
    """`./run` in a bare clone, noting what it would install and start."""
    for name in ("run", "pyproject.toml", "constraints.txt", "package.json"):
        (tmp_path / name).write_bytes((CHECKOUT / name).read_bytes())
    (tmp_path / ".venv" / "bin").mkdir(parents=True)
    for program in ("python", "pip"):
        (tmp_path / ".venv" / "bin" / program).write_text('#!/bin/sh\necho "$*"\n')
        (tmp_path / ".venv" / "bin" / program).chmod(0o755)

    def call(*arguments):
        return subprocess.run(
            [sys.executable, tmp_path / "run", *arguments], capture_output=True, text=True, check=True
        )

    return call


def test_run_installs_once_and_keeps_standard_output_for_the_command(run, tmp_path):
    first, second = run("predict", "a.png"), run("--port", "1")

    assert first.stderr.endswith("-e .\n") and first.stdout == f"{tmp_path}/manage.py predict a.png\n"
    assert (second.stderr, second.stdout) == ("", f"{tmp_path}/manage.py serve --port 1\n")


def test_run_installs_again_for_tests_and_when_the_pins_change(run, tmp_path):
    run()
    testing = run("test", "-x")
    assert "[benchmarks,lint,test,train]" in testing.stderr and testing.stdout == "-m pytest -x\n"
    assert run().stderr == run("test").stderr == ""

    (tmp_path / "constraints.txt").write_text("django==5.2.1\n")
    assert "pip install" in run().stderr


def test_run_installs_an_extra_when_asked_and_keeps_it_through_an_upgrade(run, tmp_path):
    run()
    asked = run("--install", "train")
    assert asked.stderr.endswith("-e .[train]\n") and asked.stdout == ""
    (tmp_path / "constraints.txt").write_text("django==5.2.1\n")
    assert run().stderr.endswith("-e .[train]\n")


def test_a_missing_extra_is_installed_under_run_and_else_its_command_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(extras.MODULES, "train", ("not_there_yet",))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("CYTODESK_INSTALLER", raising=False)
    with pytest.raises(extras.MissingExtra, match=r'pip install "cytodesk\[train\]"'):
        extras.require_extra("train", "A full run")

    (tmp_path / "run").write_text(
        f"import sys; open({str(tmp_path / 'not_there_yet.py')!r}, 'w').write(sys.argv[2])"
    )
    monkeypatch.setenv("CYTODESK_INSTALLER", os.fspath(tmp_path / "run"))
    extras.require_extra("train", "A full run")
    assert (tmp_path / "not_there_yet.py").read_text() == "train"

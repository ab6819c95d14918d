"""The Makefile and the Java script, on a PATH that holds stand-ins in place of Java and package managers."""

import os
import shutil
import subprocess
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REAL_TOOLS = ("sh", "bash", "sed", "env", "cp", "mkdir", "touch", "make")


def write_command(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def write_java(home, version):
    properties = f"    java.home = ${{0%/bin/java}}\n    java.specification.version = {version}"
    write_command(home / "bin/java", f'echo "{properties}" >&2')
    return home


class Machine:
    def __init__(self, folder):
        self.folder, self.venv, self.jvms = folder, folder / "venv", folder / "jvm"
        self.log = folder / "log"
        self.log.touch()
        venv.create(self.venv, symlinks=True)
        self.command("id", "echo 0", logged=False)
        for tool in REAL_TOOLS:
            (folder / "bin" / tool).symlink_to(shutil.which(tool))

    def command(self, name, body="", logged=True, folder=None):
        log = f'echo "{name} $*" >> "{self.log}"\n' if logged else ""
        write_command((folder or self.folder) / "bin" / name, log + body)

    def installer(self, name, home, word="install"):
        """A package manager that puts Java 17 in `home` when its arguments hold `word`."""
        package = write_java(self.folder / "package", 17)
        install = f'mkdir -p "{home}/bin"; cp "{package}/bin/java" "{home}/bin"'
        self.command(name, f'case "$*" in *{word}*) {install};; esac')

    def run(self, *command, **variables):
        environment = {"PATH": str(self.folder / "bin"), "JVM_DIRS": str(self.jvms), **variables}
        return subprocess.run(
            command, env=environment, cwd=self.folder, input="", capture_output=True, text=True
        )

    def ensure_java(self, **variables):
        return self.run("sh", ROOT / "scripts/ensure-java.sh", self.venv, **variables)

    def calls(self):
        return self.log.read_text().splitlines()

    def spark_java_home(self, **variables):
        """JAVA_HOME after Spark's own start-up script has read the environment's settings."""
        loader = Path(find_spec("pyspark").origin).parent / "bin/load-spark-env.sh"
        home = next(self.venv.glob("lib/*/site-packages")) / "pyspark"
        script = '. "$0"; printf %s "$JAVA_HOME"'
        return self.run("bash", "-c", script, loader, SPARK_HOME=str(home), **variables).stdout


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def advice(result):
    assert result.returncode == 1
    return result.stderr.splitlines()[-1].strip()


@pytest.mark.parametrize("version", [17, 21])
def test_a_good_java_on_the_path_is_left_alone(machine, version):
    write_java(machine.folder, version)
    machine.command("apt-get")
    result = machine.ensure_java()
    assert (result.returncode, result.stderr, machine.calls(), machine.spark_java_home()) == (0, "", [], "")


def test_java_home_comes_before_the_path(machine):
    write_java(machine.folder, 11)
    assert machine.ensure_java(JAVA_HOME=str(write_java(machine.folder / "my java", 17))).returncode == 0


@pytest.mark.parametrize("home", ["old", "missing"])
def test_a_bad_java_home_stops_the_set_up_because_spark_would_use_it(machine, home):
    write_java(machine.folder, 17)
    write_java(machine.folder / "old", 11)
    assert advice(machine.ensure_java(JAVA_HOME=str(machine.folder / home))) == "unset JAVA_HOME"


@pytest.mark.parametrize("version", ["1.8", "11", "unknown"])
def test_spark_is_pointed_past_an_old_java_to_an_installed_one(machine, version):
    write_java(machine.folder, version)
    write_java(machine.jvms / "a", 11)
    home = write_java(machine.jvms / "bob's java", 21)
    assert machine.ensure_java().returncode == 0
    assert machine.spark_java_home() == str(home)
    assert machine.spark_java_home(JAVA_HOME="/chosen/later") == "/chosen/later"


@pytest.mark.parametrize("manager", ["apt-get", "dnf", "yum", "zypper", "apk", "pacman"])
def test_root_installs_with_the_system_manager_and_only_once(machine, manager):
    machine.installer(manager, machine.jvms / "new", word="headless")
    assert machine.ensure_java().returncode == 0
    assert machine.spark_java_home() == str(machine.jvms / "new")
    calls = machine.calls()
    assert (machine.ensure_java().returncode, machine.calls()) == (0, calls)


def test_apt_falls_back_to_java_21(machine):
    machine.installer("install-java", machine.folder)
    machine.command("apt-get", 'case "$*" in *-21-*) install-java install;; *) exit 100;; esac')
    assert machine.ensure_java().returncode == 0


def test_a_user_installs_through_sudo(machine):
    machine.command("id", "echo 1000")
    machine.command("sudo", '[ "$1" = -n ] || exec "$@"')
    machine.installer("dnf", machine.folder)
    assert machine.ensure_java().returncode == 0
    assert machine.calls()[-2].startswith("sudo env")


def test_a_user_without_sudo_gets_a_line_that_works(machine):
    machine.command("id", "echo 1000", logged=False)
    machine.command("sudo", '[ "$1" != -n ] && exec "$@"', logged=False)
    machine.installer("apt-get", machine.folder)
    line = advice(machine.ensure_java())
    assert line.startswith("sudo ") and machine.calls() == []
    machine.run("sh", "-c", line)
    assert machine.ensure_java().returncode == 0


@pytest.mark.parametrize("conda", ["micromamba", "mamba", "conda"])
def test_conda_steps_in_when_the_system_manager_fails(machine, conda):
    machine.command("apt-get", "exit 100")
    machine.installer(conda, machine.venv / "java/lib/jvm", word=machine.venv / "java")
    assert machine.ensure_java().returncode == 0
    assert machine.spark_java_home() == str(machine.venv / "java/lib/jvm")


def test_spark_finds_homebrews_java_though_it_is_not_on_the_path(machine):
    keg = machine.folder / "keg"
    machine.installer("pour", keg)
    machine.command("brew", f'if [ "$1" = --prefix ]; then echo "{keg}"; else pour "$@"; fi')
    assert machine.ensure_java().returncode == 0
    assert machine.spark_java_home() == str(keg)


@pytest.mark.parametrize("status", [0, 1])
def test_an_install_that_brings_no_java_is_a_failure(machine, status):
    machine.command("apk", f"exit {status}")
    assert advice(machine.ensure_java()) == "apk add bash openjdk17-jre-headless"


def test_no_package_manager(machine):
    assert advice(machine.ensure_java()).startswith("export JAVA_HOME=")


@pytest.fixture
def project(machine):
    """A copy of the build files, with an environment whose tools only log their calls."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, machine.folder)
    shutil.copytree(ROOT / "scripts", machine.folder / "scripts")
    write_java(machine.folder, 17)
    for tool in ("python", "pip", "ruff", "mypy", "lint-imports", "mkdocs", "pytest", "hmltc"):
        machine.command(tool, folder=machine.folder / "tools")
    machine.command("python3", '[ "$1" = -c ] || cp -R tools "$3"', logged=False)
    return machine


def test_make_test_sets_up_and_runs_every_check_in_order(project):
    assert project.run("make", "test").returncode == 0
    tools = [call.split()[0] for call in project.calls()]
    assert tools == ["python", "python", "ruff", "ruff", "mypy", "lint-imports", "mkdocs", "pytest"]


def test_make_installs_again_only_after_a_change(project):
    def installs():
        assert project.run("make", "demo", "VENV=elsewhere").returncode == 0
        assert project.calls()[-1] == "hmltc demo"
        return sum("pip install" in call for call in project.calls())

    assert [installs(), installs()] == [1, 1]
    os.utime(project.folder / "elsewhere/.installed", (1, 1))
    assert [installs(), installs()] == [2, 2]


def test_make_stops_before_the_long_install_without_java(project):
    write_java(project.folder, 11)
    assert project.run("make", "setup").returncode != 0
    assert project.calls() == []


def test_make_names_the_python_that_it_needs(project):
    project.command("old-python", "exit 1")
    result = project.run("make", "setup", "PYTHON=old-python")
    assert result.returncode != 0 and "Python 3.11 or newer" in result.stderr

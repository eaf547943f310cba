import os
import re
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from gateway.base.errors import UserError
from gateway.cli.errors import refuse_overwrite
from gateway.cli.main import app
from tests.cli.in_process import longhaul, refuses, succeeds

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "gateway"]
VERBS = typer.main.get_command(app).commands


def test_the_version_is_the_installed_one():
    assert succeeds("--version") == f"longhaul {version('longhaul-gateway')}\n"


def test_an_unknown_verb_is_a_mistake():
    result = longhaul("chekc")
    assert result.status == 2 and "chekc" in result.err


def test_the_commands_page_lists_every_verb_and_the_flags_of_its_own():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", page.partition("## ")[0])) == set(VERBS)
    own = ("init", "keygen", "check", "doctor", "status", "explain", "shots", "top", "console", "focus", "reload")
    flags = [flag for verb in own for each in VERBS[verb].params for flag in each.opts]
    assert [flag for flag in flags if flag.startswith("--") and f"`{flag}`" not in page] == []


def test_the_quick_verbs_load_nothing_heavy(tmp_path):
    script = """if True:
        import sys
        from tests.cli.in_process import succeeds
        for line in ("--help", "keygen {0}/a.pem", "init {0}/a --interface lo", "check {0}/a.toml"):
            succeeds(line.format(sys.argv[1]))
        print(sorted({"numba", "numpy", "trio", "OpenSSL"} & set(sys.modules)))
    """
    result = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr


def test_a_reader_that_has_gone_causes_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, "--version"], stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_full_disk_is_explained():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, "--version"], stdout=full, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    assert result.returncode == 2 and result.stderr.endswith("No space left on device.\n")
    assert result.stderr.count("\n") == 1


def test_ctrl_c_causes_no_traceback(tmp_path):
    os.mkfifo(slow := tmp_path / "slow.toml")
    # A suite that was started in the background inherits an ignored SIGINT.
    script = "from signal import *; signal(SIGINT, default_int_handler); from gateway.__main__ import main; main()"
    command = [sys.executable, "-c", script, "check", slow]
    with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=ROOT) as process, open(slow, "w"):
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, err.strip()) == (130, b"")


def test_a_file_name_cannot_drive_the_terminal():
    assert refuses("check '\x1b[2J[bold].toml'").startswith("\\x1b[2J[bold].toml: ")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_output_may_not_be_an_input_under_another_name(tmp_path, link):
    (source := tmp_path / "in.pcap").touch()
    link(source, tmp_path / "out.pcap")
    refuse_overwrite(tmp_path / "new.pcap", source, None)
    with pytest.raises(UserError, match="would overwrite"):
        refuse_overwrite(tmp_path / "out.pcap", None, source)


def test_help_loads_not_even_what_reads_a_config():
    script = "import sys, gateway.cli.main; print(sorted({'bs4', 'pydantic', 'pyroute2'} & set(sys.modules)))"
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr

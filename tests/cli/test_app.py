import os
import signal
import subprocess
from contextlib import suppress

import pytest
from processes import running

from catbench.base.metrics import METRICS

pty = pytest.importorskip("pty")

ESCAPE = "\x1b]0;title\x07\x9b2J"


def on_terminal(*arguments):
    reading, writing = pty.openpty()
    shown = b""
    with running("catbench", *arguments, stdout=writing, stderr=writing):
        os.close(writing)
        with suppress(OSError):
            while chunk := os.read(reading, 4096):
                shown += chunk
    os.close(reading)
    return shown.decode()


def test_escapes_are_spelled_out_on_a_terminal_and_kept_in_data(cli, tmp_path):
    (path := tmp_path / "t.csv").write_text(f"town{ESCAPE},id\nOslo,{ESCAPE}\nLyon,b\nOslo,c\n")
    command = ("encode", path, "-m", "ohe", "--id", "id", "-o", "-")
    for arguments in (
        command,
        (*command[:-1], "/dev/stdout"),
        (*command, ESCAPE),
        (*command, f"--{ESCAPE}"),
        (*command, "-t", "y"),
    ):
        shown = on_terminal(*arguments)
        assert "]0;title" in shown and not set(shown) & set("\x1b\x07\x9b")
    assert cli(*command).stdout.count(ESCAPE) == 3


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_leaves_no_copy_of_piped_data(tmp_path, table, monkeypatch, name):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with running("catbench", "encode", "-", "-m", "ohe", "-o", tmp_path / "o.csv", stdin=subprocess.PIPE) as process:
        process.stdin.write(table.to_csv() * 50)  # More than a pipe holds, so the copy has begun.
        process.stdin.flush()
        process.send_signal(getattr(signal, name))
        process.stdin.close()
        assert process.wait(30) == 130
    assert not any(tmp_path.iterdir())


def test_the_help_names_every_metric(cli):
    shown = "".join(cli("compare", "--help").stdout.split())
    assert "Numbers:rmsle," in shown and "'tweedie(power=1.5)'" in shown
    assert [name for name in METRICS if name not in shown] == []

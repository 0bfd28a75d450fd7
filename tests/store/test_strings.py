"""What a trace says stays text in a terminal."""

import re

import pytest

from support.running import cli
from support.strings import with_every_string

ESCAPES = "[bold]x[/nothing]\x1b[2J\x9b31m\x07\x08\u202e"


@pytest.fixture(scope="module")
def traces(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("escapes")
    return {
        name: with_every_string(ESCAPES, recorded("cases/map_invalidate.py", quirk=quirk), folder / f"{name}\x1b[2J")
        for name, quirk in (("A", "discrete-map"), ("B", None))
    }


@pytest.mark.parametrize("command", ["info A", "dump A", "check A", "diff A B", "replay A", "diagnose A"])
def test_no_command_passes_on_an_escape_or_reads_markup(traces, command):
    done = cli(*(traces.get(word, word) for word in command.split()))
    assert "[bold]x[/nothing]" in done.stdout + done.stderr
    assert not re.search("[\x1b\x9b\x07\x08\u202e]", done.stdout + done.stderr), done

"""cltrace view and cltrace register."""

import sys

import pytest
from PySide6.QtGui import QImage

from cltrace.errors import CltraceError
from cltrace_gui import app, system_libraries
from support.running import assert_one_line, cli, run

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": ""}


def test_a_screenshot_needs_no_display_no_driver_and_no_settings(recorded, tmp_path):
    (tmp_path / "pyopencl.py").write_text("raise ImportError('this machine has no OpenCL')")
    env = {**NO_DISPLAY, "PYTHONPATH": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path / "config")}
    done = cli("view", recorded("cases/map_invalidate.py", "--fixed"), "--screenshot", tmp_path / "a.png", env=env)
    assert (done.returncode, done.stderr) == (0, "")
    picture = QImage(tmp_path / "a.png")
    assert len({picture.pixel(x, 500) for x in range(600, 1100)}) > 200
    assert not (tmp_path / "config").exists()


def test_bad_input_gets_one_line(recorded, tmp_path):
    trace = recorded("gui/gallery.py")
    assert_one_line(cli(trace, env=NO_DISPLAY), "no display", "--screenshot")
    assert_one_line(cli(trace, env={**NO_DISPLAY, "QT_QPA_PLATFORM": "none-such", "DISPLAY": "unused"}), "cltrace: ")
    assert_one_line(cli("view", tmp_path / "none.cltrace", env=NO_DISPLAY), "none.cltrace")
    assert_one_line(cli("view", trace, "--call", 9999, "--screenshot", tmp_path / "a.png"), "no call 9999")
    assert_one_line(cli("view", trace, "--screenshot", tmp_path / "no" / "a.png"), "Can't write")


def test_a_missing_library_is_named_by_its_package(monkeypatch, tmp_path):
    monkeypatch.setitem(system_libraries._ALWAYS, "libnot-there.so.9", "libnot-there9")
    with pytest.raises(CltraceError, match=r"sudo apt install libnot-there9$"):
        app.run(screenshot=tmp_path / "a.png")


def test_register_writes_an_entry_that_starts_this_cltrace_and_removes_it(tmp_path):
    env = {"XDG_DATA_HOME": str(tmp_path)}
    written = [line.removeprefix("Wrote ") for line in cli("register", env=env).stdout.splitlines()]
    entry = (tmp_path / "applications/cltrace.desktop").read_text()
    assert f'Exec="{sys.executable}" -m cltrace view %f' in entry and "application/x-cltrace" in entry
    assert len(written) == 3 and not QImage(written[2]).isNull()
    assert cli("register", "--remove", env=env).returncode == 0
    assert not any(tmp_path.joinpath(each).exists() for each in written)


def test_no_worker_imports_qt(recorded, tmp_path):
    """That crashed one start in ten, when the first view was a plot."""
    code = """
import pathlib, sys, threading
from cltrace_gui import app
def report(event, args):
    if event == "import" and args[0].startswith(("PySide6", "pyqtgraph")):
        print(threading.current_thread().name)
sys.addaudithook(report)
app.run(pathlib.Path(sys.argv[1]), screenshot=pathlib.Path(sys.argv[2]))
"""
    done = run(sys.executable, "-c", code, recorded("cases/late_arguments.py", "--fixed"), tmp_path / "a.png")
    assert done.returncode == 0 and set(done.stdout.splitlines()) == {"MainThread"}


def test_the_view_models_load_no_qt():
    code = """
import importlib, pkgutil, sys, cltrace_gui.models as models
for each in pkgutil.iter_modules(models.__path__):
    importlib.import_module(f"{models.__name__}.{each.name}")
print("PySide6" in sys.modules, "pyopencl" in sys.modules)
"""
    assert run(sys.executable, "-c", code).stdout == "False False\n"

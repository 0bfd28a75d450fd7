"""Makes divergence.png, the README's picture of the demo: python assets/make_screenshots.py"""

import os
import tempfile
from pathlib import Path

os.environ["QT_SCALE_FACTOR"] = "1.5"

from cltrace_gui.launch import take_screenshot
from cltrace_replay.demo import run_demo

with tempfile.TemporaryDirectory() as folder:
    comparison = run_demo(Path(folder))
    take_screenshot(Path(__file__).with_name("divergence.png"), comparison.a, comparison.b, None, (1366, 660), "dark")

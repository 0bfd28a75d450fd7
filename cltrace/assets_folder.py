"""Where the icon, the desktop entry and the demo program lie: inside a wheel, or beside the package in a checkout."""

from pathlib import Path

_PACKAGED = Path(__file__).with_name("assets")
ASSETS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[1] / "assets"

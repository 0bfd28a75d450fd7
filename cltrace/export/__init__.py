"""A trace in other forms: a standalone script, arrays, or a timeline."""

from cltrace.export.arrays import ExportSize, export_npy, npy_size
from cltrace.export.files import Exported
from cltrace.export.script import export_script
from cltrace.export.timeline import export_perfetto

__all__ = ["ExportSize", "Exported", "export_npy", "export_perfetto", "export_script", "npy_size"]

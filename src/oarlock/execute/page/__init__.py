"""A report as one HTML page, which draws each graph by kernel and needs no other file."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path

from oarlock.execute.page.cards import sheets_of
from oarlock.execute.page.document import document
from oarlock.execute.report import Report


@dataclass(repr=False)
class DrawnReport(Report):
    #: Of the function.
    name: str = ""
    #: The folder of source files whose lines say less about a kernel than their callers' do.
    building_blocks: str = ""
    #: The file and the line that have asked for the report, which tell no kernel from another.
    asker: tuple[str, int] = ("", 0)

    def html(self) -> str:
        """The page. The first one runs each graph a few more times, to no effect, to measure it."""
        breaks = [f"{a}, at {b}" for a, b in zip(self.breaks, self.break_sites, strict=True)]
        notes = {"Graph breaks": breaks, "Compiled again": self.recompiles}
        return document(self.name, sheets_of(self._calls, self.asker), notes, self.building_blocks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        page = self.html()
        Path(path).write_text(page, encoding="ascii")

    def _repr_html_(self) -> str:
        """In a frame, the page's styles and script stay apart from a notebook's."""
        style = "width:100%;height:680px;border:1px solid #8884;border-radius:8px"
        frame = f'iframe sandbox="allow-scripts" title="Kernels" style="{style}"'
        return f'<{frame} srcdoc="{escape(self.html())}"></iframe>'

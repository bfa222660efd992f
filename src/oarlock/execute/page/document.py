"""The page's markup. All text is escaped here, or is JSON that the script shows only as text."""

import base64
import hashlib
import itertools
import json
import linecache
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from typing import Any

from oarlock.execute.page.cards import Card, Sheet
from oarlock.execute.page.layout import HEIGHT, INPUT_HEIGHT, WIDTH, Box, lay_out
from oarlock.execute.report import counted

#: The characters of a fixed width that fit on a card: large ones, and small ones.
_LARGE, _SMALL = 34, 39
_LONGEST_LINE = 300
_ARROW = (
    '<svg class="shared" aria-hidden="true"><marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" '
    'markerUnits="userSpaceOnUse" markerWidth="8" markerHeight="8" orient="auto">'
    '<path d="M0 0L8 4L0 8z"/></marker></svg>'
)


def document(
    name: str, sheets: Sequence[Sheet], notes: Mapping[str, Sequence[str]], building_blocks: str
) -> str:
    """The page, in ASCII, so that it means the same in any encoding."""
    files = resources.files(__package__)
    style, script = (files.joinpath(f"page.{x}").read_text("ascii") for x in ("css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    writer = _Writer(sheets, building_blocks)
    data = json.dumps(writer.data(), separators=(",", ":")).replace("<", "\\u003c")
    lists = (
        f'<details class="notes"{" open" * (len(items) < 4)}><summary>{title} ({len(items)})'
        f"</summary><ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul></details>"
        for title, items in notes.items()
        if items
    )
    page = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(name)}: kernels</title><style>{style}</style></head>
<body>{_ARROW}<main><header><h1>{escape(name)}</h1>{writer.overview()}{"".join(lists)}</header>
{"".join(map(writer.section, sheets))}</main>
<aside><input type="search" placeholder="Find an op, weight or source line" aria-label="Find">
<div id="panel"></div></aside>
<script type="application/json" id="data">{data}</script><script>{script}</script></body></html>
"""
    return page.encode("ascii", "xmlcharrefreplace").decode()


class _Writer:
    def __init__(self, sheets: Sequence[Sheet], building_blocks: str) -> None:
        self._sheets, self._building_blocks = sheets, building_blocks
        self._sheet_numbers = {sheet: number for number, sheet in enumerate(sheets)}
        self._homes = {card: sheet for sheet in sheets for card in sheet.cards}
        self._numbers = {card: number for number, card in enumerate(self._homes)}
        self._lines: dict[tuple[str, int], int] = {}
        #: What a card's share is of: the time of the whole graph, for one in a body too.
        self._totals: dict[Sheet, int] = {}
        for sheet in sheets:
            outer = sheet.owner and self._homes[sheet.owner]
            self._totals[sheet] = self._totals[outer] if outer else max(1, sheet.nanoseconds)

    def overview(self) -> str:
        if not self._sheets:
            return "<p>Nothing was compiled.</p>"
        rows = []
        for sheet in (sheet for sheet in self._sheets if sheet.owner is None):
            link = (
                f'<button data-sheet="{self._sheet_numbers[sheet]}">{escape(sheet.title)}</button>'
            )
            rows.append(f"<div><p>{link} {self._facts(sheet)}</p>{self._strip(sheet)}</div>")
        return (
            f'<nav>{"".join(rows)}</nav><p class="legend"><span class="kernel">kernel</span>'
            '<span class="host">host step</span>'
            '<span class="region">loop, branch or whole op</span>'
            "A bar is a step's time. Each is the best of a few runs.</p>"
        )

    def _within(self, sheet: Sheet) -> Iterator[Card]:
        for card in sheet.cards:
            yield card
            for region in card.regions:
                yield from self._within(region)

    def _facts(self, sheet: Sheet) -> str:
        cards = list(self._within(sheet))
        kernels, hosted = (sum(card.kind == kind for card in cards) for kind in ("kernel", "host"))
        facts = [counted(kernels, "kernel"), *[counted(hosted, "host step")] * bool(hosted)]
        if sheet.obstacle:
            facts.append(f"not measured, as {sheet.obstacle}")
        elif sheet.nanoseconds:
            moved = sum(_moved(card) * card.timing.runs for card in cards if card.timing)
            facts += [_time(sheet.nanoseconds), f"{_size(moved)} moved"]
        elif sheet.owner and sheet.cards:
            facts.append("did not run")
        facts += [f"on {sheet.device}"] if sheet.device else []
        return f'<span class="facts">{escape(" · ".join(facts))}</span>'

    def _strip(self, sheet: Sheet) -> str:
        """The steps along the graph's time."""
        parts, start = [], 0.0
        for card in (card for card in sheet.cards if card.timing):
            width = 1000 * self._share(card)
            parts.append(
                f'<rect class="{card.kind}" data-card="{self._numbers[card]}" x="{start:.3f}" '
                f'width="{width:.3f}" height="1"/>'
            )
            start += width
        frame = '<svg class="strip" viewBox="0 0 1000 1" preserveAspectRatio="none">'
        return f"{frame}{''.join(parts)}</svg>" if parts else ""

    def _share(self, card: Card) -> float:
        return card.timing.nanoseconds / self._totals[self._homes[card]] if card.timing else 0

    def section(self, sheet: Sheet) -> str:
        back = ""
        if sheet.owner is not None:
            back = f' <button data-card="{self._numbers[sheet.owner]}">show its place</button>'
        drawing = self._drawing(sheet) or "<p>It only passes on or views its inputs.</p>"
        return (
            f'<section id="sheet{self._sheet_numbers[sheet]}"><h2>{escape(sheet.title)} '
            f'{self._facts(sheet)}{back}</h2><div class="scroll">{drawing}</div></section>\n'
        )

    def _drawing(self, sheet: Sheet) -> str:
        places = {card: place for place, card in enumerate(sheet.cards)}
        sources = [
            list({places[x.card]: None for _, x in card.reads if x.card in places})
            for card in sheet.cards
        ]
        heights = [INPUT_HEIGHT if card.kind == "input" else HEIGHT for card in sheet.cards]
        boxes, edges, width, cuts = lay_out(sources, heights)
        numbers, bands = [self._numbers[x] for x in sheet.cards], [list[str]() for _ in cuts[1:]]

        def draw(markup: str, top: int, bottom: int) -> None:
            for band in bands[max(0, bisect(cuts, top) - 1) : bisect(cuts, bottom)]:
                band.append(markup)

        for source, target, path in edges:
            ends = f'data-from="{numbers[source]}" data-to="{numbers[target]}"'
            if path is not None:
                draw(f'<path class="edge" {ends} d="{path}"/>', boxes[source].y, boxes[target].y)
        for x, y, _ in sorted({boxes[edge.target] for edge in edges if edge.path is None}):
            draw(f'<path class="edge far" d="M{x + WIDTH - 18} {y - 20}v20"/>', y - 20, y)
        slowest = max(map(self._share, sheet.cards), default=0) or 1
        for card, box in zip(sheet.cards, boxes, strict=True):
            draw(self._card(card, box, self._share(card) / slowest), box.y, box.y)
        widths = f"max-width:{width}px;min-width:{width * 0.8:.0f}px"
        return "".join(
            f'<div class="band" style="{widths};aspect-ratio:{width}/{bottom - top}">'
            f'<svg viewBox="0 {top} {width} {bottom - top}">{"".join(band)}</svg></div>'
            for band, (top, bottom) in zip(bands, itertools.pairwise(cuts), strict=True)
        )

    def _card(self, card: Card, box: Box, heat: float) -> str:
        def text(style: str, y: int, content: str, room: int) -> str:
            x = WIDTH - 11 if "end" in style else 11
            return f'<text class="{style}" x="{x}" y="{y}">{escape(_cut(content, room))}</text>'

        parts = [f'<rect class="box" width="{WIDTH}" height="{box.height}" rx="8"/>']
        first = (
            card.writes[0] + f" +{len(card.writes) - 1}" * (len(card.writes) > 1)
            if card.writes
            else ""
        )
        if card.kind == "input":
            parts += [text("ops", 17, card.title, _LARGE), text("small", 32, first, _SMALL)]
        else:
            marks = " · result" * card.is_output + " · ≠" * bool(card.refusals)
            time, moved = self._timing(card), _size(_moved(card)) if _moved(card) else ""
            if card.timing:
                parts.append(
                    f'<rect class="bar" x="8" y="{HEIGHT - 6}" height="3" rx="1.5" '
                    f'width="{max(2, (WIDTH - 16) * heat):.1f}"/>'
                )
            parts += [
                text("small title", 16, card.title + marks, _SMALL - len(time) - 1),
                text("small end time", 16, time, _SMALL),
                text("ops", 34, self._headline(card), _LARGE),
                text("small", 50, first, _SMALL - len(moved) - 1),
                text("small end", 50, moved, _SMALL),
                text("small source", 65, self._hint(card), _SMALL),
            ]
        style = card.kind + " idle" * (card.kind != "input" and self._is_idle(card))
        return (
            f'<g class="card {style}" id="card{self._numbers[card]}" tabindex="0" role="button" '
            f'data-card="{self._numbers[card]}" transform="translate({box.x} {box.y})">'
            f"{''.join(parts)}</g>"
        )

    def _is_idle(self, card: Card) -> bool:
        return card.timing is None and not self._homes[card].obstacle

    def _headline(self, card: Card) -> str:
        bodies = (sheet.title.rpartition(": ")[2] for sheet in card.regions)
        return ", ".join(card.ops) + f": {', '.join(bodies)}" * bool(card.regions) or "copy"

    def _timing(self, card: Card) -> str:
        if card.timing is None:
            return "did not run" if self._is_idle(card) else ""
        runs = f"{card.timing.runs} runs " * (card.timing.runs > 1)
        share = self._share(card)
        return f"{runs}{_time(card.timing.nanoseconds)} · {share:.{int(share < 0.1)}%}"

    def _hint(self, card: Card) -> str:
        """What best tells a card from others like it: a weight's name, or a line of source."""
        for _, source in card.reads:
            if source.is_weight:
                return source.name.removesuffix(" (prepared)")
        for lines in card.lines:
            outer = (line for line in lines if not line[0].startswith(self._building_blocks))
            return _text_of(*next(outer, lines[:2][-1]))
        return ""

    def data(self) -> dict[str, Any]:
        cards = list(map(self._details, self._numbers))
        return {
            "cards": cards,
            "sheets": [sheet.title for sheet in self._sheets],
            "lines": [[*line, _text_of(*line)] for line in self._lines],
        }

    def _details(self, card: Card) -> dict[str, Any]:
        facts, timing, numbers = [], card.timing, self._numbers
        if timing is not None:
            facts.append(
                ["Time", f"{_time(timing.nanoseconds)}, {self._share(card):.1%} of the graph"]
            )
            facts += [["Runs", f"{timing.runs} in a call"]] * (timing.runs > 1)
        if card.bytes_read is not None and card.bytes_written is not None:
            facts += [["Reads", _size(card.bytes_read)], ["Writes", _size(card.bytes_written)]]
            if timing is not None and timing.nanoseconds:
                rate = _moved(card) * timing.runs / timing.nanoseconds * 1e9
                facts.append(["Traffic", f"{_size(rate)}/s"])
        facts += [["Loops" if card.kind == "kernel" else "Why", card.remark]] * bool(card.remark)
        return {
            "kind": card.kind,
            "title": card.title,
            "sheet": self._sheet_numbers[self._homes[card]],
            "ops": self._headline(card) if card.kind != "input" else "",
            "hint": self._hint(card),
            "ns": timing.nanoseconds if timing else None,
            "time": _time(timing.nanoseconds) if timing else "",
            "facts": facts,
            "reads": [[type, x.name, x.card and numbers[x.card]] for type, x in card.reads],
            "writes": card.writes,
            "lines": [
                [", ".join(ops), [self._lines.setdefault(x, len(self._lines)) for x in lines]]
                for lines, ops in card.lines.items()
            ],
            "refusals": [[numbers[other], *texts] for other, *texts in card.refusals],
            "regions": [self._sheet_numbers[sheet] for sheet in card.regions],
        }


def _moved(card: Card) -> int:
    return (card.bytes_read or 0) + (card.bytes_written or 0)


def _text_of(path: str, line: int) -> str:
    return _cut(linecache.getline(path, line).strip(), _LONGEST_LINE)


def _cut(text: str, room: int) -> str:
    """`text` in at most `room` columns, of which an East Asian character takes two."""
    if text.isascii():
        return text if len(text) <= room else f"{text[: room - 1]}…"
    used = 0
    for place, character in enumerate(text):
        used += 1 + (unicodedata.east_asian_width(character) in "WF")
        if used >= room and (used > room or place + 1 < len(text)):
            return f"{text[:place]}…"
    return text


def _scaled(amount: float, units: Sequence[str]) -> str:
    power = 0
    while amount >= 999.5 and power + 1 < len(units):
        amount, power = amount / 1000, power + 1
    return f"{amount:.3g} {units[power]}" if amount < 999.5 else f"{amount:,.0f} {units[power]}"


def _time(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ["ns", "µs", "ms", "s"])


def _size(count: float) -> str:
    return _scaled(count, ["B", "kB", "MB", "GB", "TB"])

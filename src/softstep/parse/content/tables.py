"""Makes each table either a plain grid, which Markdown can hold, or plain blocks, if it only lays a page out."""

from turbohtml import Element, Text

LINE = "x-line"
"""A line of code in a cell. Markdown has no blocks there."""

_PARTS = ("table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th")
_MAX_COLUMNS = 60
_MAX_PADDING = 10
"""A grid may have this many cells for each that was written."""


def tidy(root: Element) -> None:
    for grid in root.select("div[class*=-column-summary]"):
        _make_table(grid)
    for table in reversed(root.select("table")):  # the innermost first
        _lift_heading(table)
        rows = [[cell for cell in row.children if isinstance(cell, Element)] for row in _rows(table)]
        rows = [[cell for cell in row if cell.tag in ("td", "th")] for row in rows]
        if _is_layout(table, rows) or not _make_grid(table, [row for row in rows if row]):
            for part in (table, *(each for each in table.iter_elements(_PARTS) if each.closest("table") == table)):
                part.attrs["data-was"] = ""
            for part in (*table.select("[data-was]"), table):
                part.tag = "div"
    for block in root.select("table pre"):
        lines = [_line(text) for text in block.text.strip("\n").split("\n")]
        lines[-1].tag = "span"
        block.replace_with(Element("p", children=lines))


def _make_table(grid: Element) -> None:
    """Javadoc lays its cells out by a style sheet."""
    cells, width = grid.select(":scope > div"), len(grid.select(":scope > .table-header"))
    if width > 1 and not len(cells) % width:
        for cell in cells:
            cell.extract().tag = "td"
        grid.append(
            Element(
                "table", children=[Element("tr", children=cells[at : at + width]) for at in range(0, len(cells), width)]
            )
        )


def _lift_heading(table: Element) -> None:
    """A first row that is only a heading is no part of the grid. Nor is an empty one that spans it, as a rule."""
    for cell in table.select(":scope > * > tr > td[colspan]:only-child"):
        row, heading = cell.closest("tr"), cell.select_one("h2, h3, h4")
        if row and heading and heading.text.strip() == cell.text.strip() and row == table.select_one("tr"):
            table.insert_before(heading.extract())
        if row and not (cell.text.strip() or cell.select_one("img")):
            row.extract()


def _line(text: str) -> Element:
    indent = "\xa0" * (len(text) - len(code := text.lstrip()))
    return Element(LINE, children=[Text(indent), Element("code", children=[Text(code)])])


def _rows(table: Element) -> list[Element]:
    return table.select(":scope > * > tr, :scope > tr")


def _is_layout(table: Element, rows: list[list[Element]]) -> bool:
    if table.attr("role") == "presentation" or max(map(len, rows), default=0) < 2:
        return True
    has_header = any(cell.tag == "th" for row in rows[:2] for cell in row)
    return table.select_one("h1, h2" if has_header else "table, h1, h2, h3, h4, pre") is not None


def _span(cell: Element, name: str) -> int:
    written = (cell.attr(name) or "").strip()[:4]
    return max(int(written), 1) if written.isascii() and written.isdigit() else 1


def _make_grid(table: Element, rows: list[list[Element]]) -> bool:
    """A cell that spans others stands in the first of its places. False if the grid would be mostly padding."""
    for inner in table.select("table"):
        for part in (inner, *inner.iter_elements(_PARTS)):
            part.tag = "div"
    if caption := table.select_one(":scope > caption"):
        caption.tag = "p"
        table.insert_before(caption.extract())
    if len(set(map(len, rows))) == 1 and not table.select_one("[colspan], [rowspan]"):
        return True
    grid, reach, room = list[list[Element | None]](), dict[int, int](), _MAX_PADDING * sum(map(len, rows))
    for number, row in enumerate(rows):
        grid.append(line := list[Element | None]())
        for cell in row:
            while reach.get(len(line), 0) > number:
                line.append(None)
            width = min(_span(cell, "colspan"), _MAX_COLUMNS)
            reach |= dict.fromkeys(range(len(line), len(line) + width), number + _span(cell, "rowspan"))
            line += [cell, *[None] * (width - 1)]
        if len(line) * len(rows) > room:
            return False
    width = max(max(at for at, cell in enumerate(line) if cell) for line in grid) + 1
    for line in grid:
        holder = next(filter(None, line)).parent
        assert isinstance(holder, Element)
        cells = [cell.extract() if cell else Element("td") for cell in (line + [None] * width)[:width]]
        for cell in cells:
            cell.attrs.clear()
        holder.extend(cells)
    return True


def spell_rows(root: Element) -> None:
    """For plain text: a row on each line, with a bar between cells."""
    for table in root.select("table"):
        for block in table.select("p, div, ul, ol, li, dl, dt, dd, blockquote, br, " + LINE):
            block.tag = "span"
            block.append(Text(" "))
        for row in _rows(table):
            for cell in row.select("td, th")[1:]:
                cell.insert(0, Text(" | "))
            row.append(Element("br"))
        for part in list(table.iter_elements(_PARTS)):
            part.tag = "span"
        table.tag = "div"

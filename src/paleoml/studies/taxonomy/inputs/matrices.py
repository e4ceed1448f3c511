"""Character matrices in NEXUS (Maddison et al. 1997) and TNT (Goloboff et al. 2008) files.

commonnexus reads NEXUS, but leaves the ASSUMPTIONS block as text. No Python library reads TNT.
"""

import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io.tables.reader import Table

TAXON = "taxon"

_LABEL_COMMANDS = ("CHARLABELS", "STATELABELS", "CHARSTATELABELS")


@dataclass
class Matrix:
    """A row of cells for each taxon, spelled as in `TraitMatrix`. Characters count from 1."""

    format: str
    rows: dict[str, list[str]]
    names: dict[int, str] = field(default_factory=dict)
    state_names: dict[int, dict[str, str]] = field(default_factory=dict)
    ordered: set[int] = field(default_factory=set)
    excluded: set[int] = field(default_factory=set)
    continuous: set[int] = field(default_factory=set)

    @property
    def headings(self) -> dict[str, int]:
        """Each character's number, by the heading that it has in `table`."""
        numbers = range(1, len(next(iter(self.rows.values()))) + 1)
        return {
            f"character {n} ({self.names[n]})" if self.names.get(n) else f"character {n}": n
            for n in numbers
        }

    def table(self, file: str) -> Table:
        """The matrix as a table, whose first column is `TAXON`."""
        rows = [[name.replace("_", " "), *cells] for name, cells in self.rows.items()]
        index = pd.RangeIndex(1, len(rows) + 1)
        cells = pd.DataFrame(rows, index, [TAXON, *self.headings], dtype="str")
        return Table(file, cells.astype("category"))


def read_nexus(text: str, file: str) -> Matrix:
    """Read the DATA or CHARACTERS block, with the ordering and exclusions that the file sets."""
    from commonnexus import Nexus

    if size := re.search(r"\bnchar\s*=\s*(\d+)", text, re.IGNORECASE):
        _limit(file, int(size[1]))
    if re.search(r"\bdatatype\s*=\s*(continuous|mixed)", text, re.IGNORECASE):
        raise PaleomlError(
            f"{file} is a NEXUS file with continuous or mixed characters, which cannot be read "
            "from NEXUS. Export it as a table or for TNT."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            nexus = Nexus(re.sub(r'(?i)\bsymbols\s*=\s*"[^"]*~[^"]*"', _spelled_out, text))
            blocks = [*nexus.blocks.get("DATA", []), *nexus.blocks.get("CHARACTERS", [])]
            matrix = _nexus_matrix(nexus) if len(blocks) == 1 else None
    except (AssertionError, AttributeError, LookupError, ValueError, NotImplementedError) as error:
        reason = str(error)[:200] or "a row is out of place"
        raise PaleomlError(
            f"{file} is a NEXUS file whose matrix cannot be read ({reason}). "
            "Check NTAX, NCHAR and SYMBOLS against the rows."
        ) from None
    if matrix is None:
        raise PaleomlError(
            f"{file} is a NEXUS file with {len(blocks)} complete character matrices. "
            "Save it with one, ending in END;"
        )
    _read_assumptions(re.sub(r"\[[^\[\]]*\]", " ", text), matrix, file)
    return matrix


def _spelled_out(symbols: re.Match) -> str:
    """commonnexus does not know the range in ``SYMBOLS="0~5"``."""
    return re.sub(
        r"(\w) ?~ ?(\w)",
        lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))),
        symbols[0],
    )


def _nexus_matrix(nexus: Any) -> Matrix:
    from commonnexus.blocks.characters import GAP

    def cell(state: Any) -> str:
        if isinstance(state, tuple | set):
            states = sorted(set(map(cell, state)) - {"?", "-"})
            return ("&" if isinstance(state, tuple) else "/").join(states) or "?"
        return {None: "?", GAP: "-"}.get(state, state)

    block, matrix = nexus.characters, Matrix("NEXUS", {})
    symbols = block.matrix_format.symbols
    for command in filter(None, (getattr(block, name) for name in _LABEL_COMMANDS)):
        for character in command.characters:
            number, words = int(character.number), character.states or []
            if character.name and character.name != "_":
                matrix.names[number] = character.name.replace("_", " ")
            if named := {
                s: w.replace("_", " ") for s, w in zip(symbols, words, strict=False) if w != "_"
            }:
                matrix.state_names[number] = named
    # It fails on labels that repeat or skip a character, so it reads the rows without them.
    nexus[:] = [command for command in nexus if command.name not in _LABEL_COMMANDS]
    for taxon, row in nexus.characters.get_matrix().items():
        matrix.rows[taxon] = list(map(cell, row.values()))
    stated = block.DIMENSIONS.ntax
    if not matrix.rows or (stated and stated != len(matrix.rows)):
        raise ValueError(f"NTAX is {stated}, but {len(matrix.rows)} different taxa have rows")
    return matrix


def _read_assumptions(text: str, matrix: Matrix, file: str) -> None:
    size = len(matrix.headings)
    sets = {name.lower(): members for name, members in _commands(text, r"charset\s+\*?")}

    def members(written: str) -> set[int]:
        found: set[int] = set()
        for word in re.sub(r"\s*([-\\])\s*", r"\1", written.lower()).split():
            span = re.fullmatch(r"(\d+|\.)(?:-(\d+|\.)(?:\\(\d+))?)?", word)
            if span:
                first, last = (size if n == "." else int(n) for n in (span[1], span[2] or span[1]))
                found |= set(range(first, min(last, size) + 1, int(span[3] or 1) or 1))
            elif word == "all":
                found |= set(range(1, size + 1))
            elif word in sets and re.fullmatch(r"[\d\s.\\-]*", sets[word]):
                found |= members(sets[word])
            else:
                raise PaleomlError(
                    f"{file}: {word!r} in its assumptions is no character's number. "
                    "List the ordered and excluded characters by number."
                )
        return found

    if re.search(r"\bdeftype\s*=\s*(ord|irrev)", text, re.IGNORECASE):
        matrix.ordered = members("all")
    # The starred set is the one in force; a file with one set means that one.
    typesets = _commands(text, r"typeset\s*\*") or _commands(text, r"typeset\s")
    for _, definition in typesets[:1]:
        for kind, written in re.findall(r"([\w.]+)\s*:([^,]*)", definition):
            if kind.lower().startswith(("ord", "irrev")):
                matrix.ordered |= members(written)
            else:
                matrix.ordered -= members(written)
    for written in re.findall(r"\bctype\s+ord\w*\s*:([^;,]*)", text, re.IGNORECASE):
        matrix.ordered |= members(written)
    for _, written in _commands(text, r"exset\s*\*")[:1]:
        matrix.excluded = members(written)


def _commands(text: str, start: str) -> list[tuple[str, str]]:
    """The name and the definition of each command such as ``CHARSET skull = 1-9;``."""
    pattern = rf"\b{start}\s*('[^']*'|[^\s=(]+)\s*(?:\([^)]*\))?\s*=([^;]*);"
    return re.findall(pattern, text, re.IGNORECASE)


def read_tnt(text: str, file: str) -> Matrix:
    """Read ``xread``, with its ``ccode`` and ``cnames``. TNT counts characters from 0."""
    found = re.search(r"\bxread\s*(?:'[^']*')?\s*(\d+)\s+(\d+)\s([^;]*);", text, re.IGNORECASE)
    if found is None:
        raise PaleomlError(
            f"{file} is a TNT file, but xread is not followed by the numbers of characters and "
            "taxa, the rows and a semicolon. Export it again."
        )
    size, n_taxa = int(found[1]), int(found[2])
    _limit(file, size)
    matrix = Matrix("TNT", {})
    is_continuous = bool(re.search(r"\bnstates\s+cont", text, re.IGNORECASE))
    is_continuous &= "&" not in found[3]
    taxon = ""
    for line in filter(None, map(str.strip, found[3].splitlines())):
        if line.startswith("&"):
            is_continuous = "cont" in line.lower()
            continue
        # A long row may run on over several lines, but a name holds a letter.
        if re.match(r"[^\s\[]*[^\W\d]", line):
            taxon, _, line = re.sub(r"\s", " ", line).partition(" ")
        row = matrix.rows.setdefault(taxon, [])
        if is_continuous:
            matrix.continuous |= set(range(len(row) + 1, len(row) + len(line.split()) + 1))
            row += line.split()
        else:
            cells = re.findall(r"\[[^\]]*\]|\S", line)
            row += ["&".join(sorted(set(cell) - set("[] "))) for cell in cells]
    for name, row in matrix.rows.items():
        if len(row) != size:
            raise PaleomlError(
                f"{file} is a TNT matrix of {size} characters, but {name} has {len(row)}. "
                "Correct that row."
            )
    if len(matrix.rows) != n_taxa or not n_taxa:
        raise PaleomlError(
            f"{file} is a TNT matrix of {n_taxa} taxa, but {len(matrix.rows)} different taxa have "
            "rows. Correct the number, or the names."
        )
    after = text[found.end() :]
    for command in re.findall(r"\bcc(?:ode?|o)?\b([^;]*);", after, re.IGNORECASE):
        _apply_ccode(command, matrix, size)
    for number, written in re.findall(r"\{\s*(\d+)\s+([^;{]+);", after):
        name, *states = (word.replace("_", " ") for word in written.split() or [""])
        matrix.names[int(number) + 1] = name
        matrix.state_names[int(number) + 1] = {str(at): word for at, word in enumerate(states)}
    return matrix


def _apply_ccode(command: str, matrix: Matrix, size: int) -> None:
    """``+`` and ``-`` make what follows ordered or not, and ``[`` and ``]`` active or not."""
    changes = {
        "+": matrix.ordered.update,
        "-": matrix.ordered.difference_update,
        "]": matrix.excluded.update,
        "[": matrix.excluded.difference_update,
    }
    in_force: dict[bool, str] = {}
    for token in re.findall(r"[/=] ?\d+|[-+\[\]*]|\d*\.\d*|\d+", command):
        if token == "*":
            in_force = {}
        elif token in changes:
            in_force[token in "+-"] = token
        elif token[0] not in "/=":
            first, dot, last = token.partition(".")
            end = int(last or size - 1) if dot else int(first)
            for code in in_force.values():
                changes[code](range(int(first or 0) + 1, min(end + 1, size) + 1))


def _limit(file: str, size: int) -> None:
    limits.enforce(file, size, limits.TRAITS, "characters", "Remove some characters.")

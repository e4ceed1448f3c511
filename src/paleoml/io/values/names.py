"""Taxon names as palaeontologists write them, reduced to a name, a rank and a certainty."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Literal

Rank = Literal["species", "genus", "higher", "informal", "none"]

DOUBTFUL = 0.7
"""Certainty of a name with ``cf.``, ``?`` or quotation marks."""
VERY_DOUBTFUL = 0.5
"""Certainty of a name with ``aff.``, or whose very family is in doubt."""

_QUALIFIERS = {"cf": DOUBTFUL, "cfr": DOUBTFUL, "?": DOUBTFUL, "gr": DOUBTFUL}
_QUALIFIERS |= {"aff": VERY_DOUBTFUL, "nr": VERY_DOUBTFUL}
_OPEN_SPECIES = {"sp", "spp", "spec"}
_UNIDENTIFIED = {"indet", "indeterminate", "undet", "unidentified", "gen", "incertae", "informal"}
_FILLERS = {"et", "ex", "sedis", "nov"}
_NOT_NAMES = {*_QUALIFIERS, *_OPEN_SPECIES, *_UNIDENTIFIED, *_FILLERS, "ssp", "subsp", "var"}
_NO_NAME = re.compile(r"no_\w+_specified|\\n|n/?a|nan|null|unknown|[-?.\s]*", re.IGNORECASE)
_NOVELTY = re.compile(
    r"\b(?:n|nov)\.\s*(?:gen|subgen|sp|ssp)\b\.?|\b(?:gen\.?\s*et\s*)?(?:gen|sp)\.?\s*(?:nov\b\.?|n\.)"
    r"|\bsensu (?:lato|stricto)\b|\bs\.\s?[ls]\.",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_AUTHORITY = re.compile(r"\s+(?:(?:de|van|von)\s+)?[A-Z][^\d]*[\s,]\s*(?:1[789]|20)\d\d\s*$")
_QUOTES = "\"'“”‘’"
_TOKEN = re.compile(r"\?|[^\s._?,]+")
_LATIN = re.compile(r"[^\W\d_]{2,}(?:-[^\W\d_]+)?")
_HIGHER = re.compile(
    r".{2,}(?:idae|inae|ini|oidea|oideae|aceae|formes|morpha)|mammalia|reptilia|aves|amphibia"
    r"|(?:cet)?artiodactyla|perissodactyla|proboscidea|carnivora|primates|rodentia|ruminantia"
    r"|insectivora|eulipotyphla|chiroptera|cetacea|crocodylia|testudines|squamata|dinosauria"
    r"|theropoda|sauropoda|ornithischia|bivalvia|gastropoda|brachiopoda|trilobita",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TaxonName:
    """A parsed name.

    Attributes
    ----------
    name : str
        The name without qualifiers, subgenus or authority.
    rank : {"species", "genus", "higher", "informal", "none"}
        ``informal`` is a label that is not Linnaean, such as ``OTU 12``; it is kept as written.
    certainty, genus_certainty : float
        How sure the identification is, from 0.5 to 1, at its own rank and as far as the genus.
    indeterminate : bool
        Whether the record stops above the genus and says so, as ``Bovidae indet.`` does.
    """

    name: str
    rank: Rank
    certainty: float = 1.0
    genus_certainty: float = 1.0
    indeterminate: bool = False

    @property
    def genus(self) -> str:
        """The genus, or an empty string."""
        return self.name.split()[0] if self.rank in ("species", "genus") else ""

    def at(self, rank: str) -> str:
        """Give the name at ``genus``, ``species`` or ``as-named``; empty if it stops short."""
        if rank == "as-named" or self.rank == "informal":
            return self.name
        if rank == "species" and self.rank == "species":
            return self.name if " sp. " in self.name else " ".join(self.name.split()[:2])
        return self.genus if rank == "genus" else ""

    def certainty_at(self, rank: str) -> float:
        """Give the certainty at a rank: doubt about the species leaves the genus sure."""
        return self.certainty if rank in ("species", "as-named") else self.genus_certainty

    def with_status(self, status: str) -> "TaxonName":
        """Apply the NOW database's ``ID_STATUS``, such as ``genus id uncertain``."""
        doubted = status.casefold().split()[0] if "uncertain" in status.casefold() else ""
        genus = min(
            self.genus_certainty, {"genus": DOUBTFUL, "family": VERY_DOUBTFUL}.get(doubted, 1)
        )
        species = DOUBTFUL if doubted == "species" and self.rank == "species" else 1.0
        return replace(self, certainty=min(self.certainty, genus, species), genus_certainty=genus)


@lru_cache(maxsize=2**17)
def parse_name(text: str) -> TaxonName:
    """Parse a taxon name in open nomenclature.

    Examples
    --------
    >>> name = parse_name("Hipparion (Cremohipparion) cf. matthewi")
    >>> name.name, name.certainty, name.at("genus"), name.certainty_at("genus")
    ('Hipparion matthewi', 0.7, 'Hipparion', 1.0)
    >>> parse_name("BOVIDAE indet.").rank
    'higher'
    """
    written = " ".join(text.split())
    if _NO_NAME.fullmatch(written):
        return TaxonName("", "none", indeterminate=True)
    bare = _AUTHORITY.sub("", _BRACKETS.sub(" ", unicodedata.normalize("NFKC", written)).strip())
    words = _TOKEN.findall(_NOVELTY.sub(" ", bare))
    head, rest, certainty = _take_word(words)
    if head.casefold() in _UNIDENTIFIED or (head.casefold() in _OPEN_SPECIES and not rest):
        return TaxonName("", "none", indeterminate=True)
    if not _LATIN.fullmatch(head) or head.casefold() in _OPEN_SPECIES:
        return TaxonName(written, "informal")
    return _parse_after_head(head.capitalize(), rest, certainty) or TaxonName(written, "informal")


def _take_word(words: list[str]) -> tuple[str, list[str], float]:
    """Split off the first word that is no qualifier, with the doubt cast on it."""
    certainty = 1.0
    for position, word in enumerate(words):
        plain = word.strip(_QUOTES)
        if plain.casefold() in _QUALIFIERS:
            certainty = min(certainty, _QUALIFIERS[plain.casefold()])
        elif plain and plain.casefold() not in _FILLERS:
            rest = words[position + 1 :]
            if rest[:1] == ["?"]:
                certainty, rest = min(certainty, DOUBTFUL), rest[1:]
            return plain, rest, min(certainty, 1.0 if plain == word else DOUBTFUL)
    return "", [], certainty


def _parse_after_head(head: str, words: list[str], sure: float) -> TaxonName | None:
    """Read what follows the first word; ``None`` if the whole is not a Linnaean name."""
    epithet, rest, epithet_sure = _take_word(words)
    if rest and epithet.casefold() in (head[0].casefold(), head.casefold()) and epithet_sure < 1:
        epithet, rest, _ = _take_word(rest)  # Equus cf. E. quagga
    word, higher = epithet.casefold(), bool(_HIGHER.fullmatch(head))
    if word in _UNIDENTIFIED or (higher and word in _OPEN_SPECIES and not head.endswith("oidea")):
        return TaxonName(head, "higher", sure, sure, indeterminate=True)
    if word in _OPEN_SPECIES:
        if rest and rest[0].casefold() not in _NOT_NAMES:
            return TaxonName(f"{head} sp. {' '.join(rest).upper()}", "species", sure, sure)
        return TaxonName(head, "genus", sure, sure)
    if not word:
        return TaxonName(head, "higher" if higher else "genus", sure, sure)
    if "/" in word and all(map(_LATIN.fullmatch, word.split("/"))):
        return TaxonName(head, "genus", sure, sure)
    if _LATIN.fullmatch(word) and not any(char.isdigit() for char in "".join(rest)):
        below = takewhile(lambda extra: _is_subspecies(extra, epithet), rest)
        name = " ".join([head, word, *map(str.casefold, below)])
        return TaxonName(name, "species", min(sure, epithet_sure), sure)
    return None


def _is_subspecies(word: str, epithet: str) -> bool:
    """Tell a third name from an author's, which is not in the epithet's letter case."""
    same_case = (word.islower(), word.isupper()) == (epithet.islower(), epithet.isupper())
    return same_case and bool(_LATIN.fullmatch(word)) and word.casefold() not in _NOT_NAMES


def name_key(text: str) -> str:
    """Give the key by which two spellings of one name compare equal."""
    return parse_name(text).name.casefold()


def match_names(names: Iterable[str], known: Iterable[str]) -> list[str | None]:
    """Find each name among the known ones: as it is, or else by its species or genus.

    Examples
    --------
    >>> match_names(["equus quagga", "Bos sp.", "Ovis"], ["Equus", "Bos"])
    ['Equus', 'Bos', None]
    """
    entries = list(known)
    exact = {entry.casefold(): entry for entry in entries}
    by_key = {name_key(entry): entry for entry in reversed(entries) if name_key(entry)}
    return [
        exact.get(name.casefold())
        or by_key.get(name_key(name))
        or by_key.get(parse_name(name).at("species").casefold())
        or by_key.get(parse_name(name).genus.casefold())
        for name in names
    ]


def suggest_spellings(names: Sequence[str], known: Collection[str] | None = None) -> dict[str, str]:
    """Suggest what likely misspellings stand for. Nothing is merged.

    Two names are close when they differ by one letter added, lost, changed or swapped,
    after the first.

    Parameters
    ----------
    names : sequence of str
        The names to check. Without ``known``, put the commonest first: each is compared with
        those before it.
    known : collection of str, optional
        The right spellings.

    Examples
    --------
    >>> suggest_spellings(["Hipparion", "Gazella", "Hiparion"])
    {'Hiparion': 'Hipparion'}
    """
    index: dict[str, list[str]] = defaultdict(list)
    for name in known or ():
        for variant in _one_letter_short(name):
            index[variant].append(name)
    suggestions = {}
    for name in names:
        variants = _one_letter_short(name)
        near = (other for variant in variants for other in index.get(variant, ()))
        close = [other for other in near if _one_slip_apart(name.casefold(), other.casefold())]
        if close and name not in close:
            suggestions[name] = close[0]
        if known is None:
            for variant in variants:
                index[variant].append(name)
    return suggestions


def _one_letter_short(name: str) -> list[str]:
    """List a name and its one-letter deletions. Short names and codes are too alike to judge."""
    key = name.casefold()
    if len(key) < 5 or parse_name(name).rank == "informal" or " sp. " in key:
        return []
    return [key, *(key[:i] + key[i + 1 :] for i in range(len(key)))]


def _one_slip_apart(one: str, other: str) -> bool:
    """Of two names that share a deletion, rule out those that need two separate edits."""
    differ = [at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]]
    swapped = len(differ) == 2 and sorted(one) == sorted(other)
    return one[0] == other[0] and (len(one) != len(other) or len(differ) < 2 or swapped)

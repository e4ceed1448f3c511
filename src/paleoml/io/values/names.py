"""Taxon names as palaeontologists write them, reduced to a name, a rank and a certainty."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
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
_SUBSPECIES = {"ssp", "subsp"}
# The word after one of these names a form, whatever its letter case.
_FORM_MARKS = {"var", "f", "fo", "forma", "form", "morph", "morphotype", "type", "subg", "sect"}
_FORM_WORDS = {*_FORM_MARKS, "subgen", "undiff", "undifferentiated", "group", "agg", "complex"}
_NOT_EPITHETS = {*_QUALIFIERS, *_OPEN_SPECIES, *_UNIDENTIFIED, *_FILLERS, *_SUBSPECIES}
_NOT_EPITHETS |= _FORM_WORDS
_PARTICLES = {"de", "del", "della", "di", "da", "du", "des", "la", "le", "van", "von", "der", "den"}
_PARTICLES |= {"ten", "ter", "zu", "et", "ex", "in", "and", "&", "al", "sensu", "emend", "non"}

_NO_NAME = re.compile(r"no_\w+_specified|\\n|n/?a|nan|null|unknown|[-?.\s]*", re.IGNORECASE)
_NOVELTY = re.compile(
    r"\b(?:n|nov)\.\s*(?:gen|subgen|sp|ssp)\b\.?|\b(?:gen\.?\s*et\s*)?(?:gen|sp)\.?\s*(?:nov\b\.?|n\.)"
    r"|\bsensu (?:lato|stricto)\b|\bs\.\s?[ls]\.|†",
    re.IGNORECASE,
)
# Longer text is a remark, and its deletions would take memory with the square of its length.
_LONGEST_NAME = 100
_QUOTES = "\"'“”‘’"
_TOKEN = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\?|[^\s._?,(\[]+\.?")
_LATIN = re.compile(r"[^\W\d_]{2,}(?:-[^\W\d_]+)?")
_YEAR = re.compile(r"(?:1[789]|20)\d\d[a-z]?")
_EPITHET_ENDING = re.compile(r"(?!Linnaeus|Fabricius|Harris).*(?:us|um|is|ae|ii|oides|ceps|a)")
_GENUS_ENDING = re.compile(r".*(?:us|um|is|es|ia|ea|la|na|ra|ca|ta|[aeiy]x|ys|ps|os|[diy]on|ras)")
# Some genera end as higher taxa do.
_EITHER = ("oidea", "ini", "ales", "morpha")
_HIGHER = re.compile(
    r".{2,}(?:idae|inae|ini|oidea|oideae|aceae|ales|formes|morpha|phyta|opsida)"
    r"|gramineae|compositae|leguminosae|umbelliferae|cruciferae|labiatae|mammalia|reptilia|aves"
    r"|(?:cet)?artiodactyla|perissodactyla|proboscidea|carnivora|primates|rodentia|ruminantia"
    r"|insectivora|eulipotyphla|chiroptera|cetacea|crocodylia|testudines|squamata|dinosauria"
    r"|theropoda|sauropoda|ornithischia|bivalvia|gastropoda|brachiopoda|trilobita|amphibia",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TaxonName:
    """A parsed name.

    Attributes
    ----------
    name : str
        The name without marks of doubt or authors. A form, such as ``(pink)``, stays in it.
    rank : {"species", "genus", "higher", "informal", "none"}
        ``informal`` is a label that is not Linnaean, such as ``OTU 12``; it is kept as written.
    certainty, genus_certainty : float
        How sure the identification is, from 0.5 to 1, at its own rank and as far as the genus.
    indeterminate : bool
        Whether the record stops above the genus and says so, as ``Bovidae indet.`` does.
    is_open : bool
        Whether it stops at the genus and says so, as ``Equus sp.`` does.
    dropped : str
        The words that were taken for authors or a subgenus.
    """

    name: str
    rank: Rank
    certainty: float = 1.0
    genus_certainty: float = 1.0
    indeterminate: bool = False
    is_open: bool = False
    dropped: str = ""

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
    """Parse a taxon name in open nomenclature (Bengtson 1988, Palaeontology 31, 223-227).

    Examples
    --------
    >>> name = parse_name("Hipparion (Cremohipparion) cf. matthewi Abel, 1926")
    >>> name.name, name.certainty, name.at("genus"), name.certainty_at("genus")
    ('Hipparion matthewi', 0.7, 'Hipparion', 1.0)
    >>> parse_name("Globigerinoides ruber (d'Orbigny) (pink)").name
    'Globigerinoides ruber (pink)'
    >>> parse_name("BOVIDAE indet.").rank
    'higher'
    """
    written = " ".join(text.split())
    if _NO_NAME.fullmatch(written):
        return TaxonName("", "none", indeterminate=True)
    plain = _NOVELTY.sub(" ", unicodedata.normalize("NFKC", written))
    words = _TOKEN.findall(re.sub(r"^(\w+)\?", r"? \1 ", plain))
    head, rest, certainty = _take_word(words)
    if _key(head) in _UNIDENTIFIED or (_key(head) in _OPEN_SPECIES and not rest):
        return TaxonName("", "none", indeterminate=True)
    if not _LATIN.fullmatch(head.rstrip(".")) or _key(head) in _OPEN_SPECIES:
        return TaxonName(written, "informal")
    if written.isupper():
        rest = [word.lower() for word in rest]
    # Names that R or a database joined with dots or underscores carry no authors.
    parsed = _parse_after_head(_key(head).capitalize(), rest, certainty, " " in written)
    return parsed or TaxonName(written, "informal")


def _key(word: str) -> str:
    return word.rstrip(".").casefold()


def _take_word(words: list[str]) -> tuple[str, list[str], float]:
    """Split off the first word that is no qualifier, with the doubt cast on it."""
    certainty = 1.0
    for position, word in enumerate(words):
        plain = word.strip(_QUOTES)
        if (mark := _key(plain.strip("()"))) in _QUALIFIERS:
            certainty = min(certainty, _QUALIFIERS[mark])
        elif plain and _key(plain) not in _FILLERS:
            rest = words[position + 1 :]
            if plain != word:
                certainty = min(certainty, DOUBTFUL)
            return plain, rest, certainty
    return "", [], certainty


def _after_question_mark(words: list[str], certainty: float) -> tuple[list[str], float]:
    if words[:1] in (["?"], ["(?)"]):
        return words[1:], min(certainty, DOUBTFUL)
    return words, certainty


def _parse_after_head(head: str, words: list[str], sure: float, spaced: bool) -> TaxonName | None:
    """Read what follows the first word; ``None`` if the whole is not a Linnaean name."""
    is_higher = bool(_HIGHER.fullmatch(head))
    subgenus = ""
    if len(words) > 1 and re.fullmatch(r"\(\??[^\W\d_]+\.?\??\)", words[0]):
        following = _take_word(words[1:])[0]
        if _is_epithet(following, spaced) or _key(following) in _OPEN_SPECIES:
            subgenus, words = words[0], words[1:]
    # A question mark doubts the epithet that follows it or, if none does, the genus before it.
    if not _is_epithet(_take_word(words)[0], spaced):
        words, sure = _after_question_mark(words, sure)
    epithet, rest, epithet_sure = _take_word(words)
    if rest and _key(epithet) in (head[0].casefold(), head.casefold()) and epithet_sure < 1:
        epithet, rest, _ = _take_word(rest)  # Equus cf. E. quagga
    word = _key(epithet)

    if word in _UNIDENTIFIED or (is_higher and word in _OPEN_SPECIES and head[-5:] != "oidea"):
        return TaxonName(head, "higher", sure, sure, indeterminate=True)
    if word in _OPEN_SPECIES:
        if rest and _key(rest[0]) not in _NOT_EPITHETS - _FORM_WORDS:
            label = " ".join(rest).rstrip(".").upper()
            return TaxonName(f"{head} sp. {label}", "species", sure, sure)
        return TaxonName(head, "genus", sure, sure, is_open=True, dropped=subgenus)
    if "/" in word and all(map(_LATIN.fullmatch, word.split("/"))):
        return TaxonName(f"{head} {word}", "genus", sure, sure, is_open=True)
    is_cited = epithet.istitle() and bool(rest) and _is_citation(rest[0])
    if _is_epithet(epithet, spaced) and not is_cited and (not is_higher or head.endswith(_EITHER)):
        rest, epithet_sure = _after_question_mark(rest, epithet_sure)
        form, authors = _form_and_authors(rest, spaced)
        if any(part.isdecimal() for part in form[:1]):
            return None
        name, dropped = " ".join([head, word, *form]), f"{subgenus} {authors}".strip()
        return TaxonName(name, "species", min(sure, epithet_sure), sure, dropped=dropped)

    # Only a species has its authors in brackets, so these name a subgenus or a type.
    bracket = [epithet] if epithet[:1] in ("(", "[") and not _YEAR.search(epithet) else []
    form, authors = _form_and_authors(rest if bracket else [epithet, *rest], spaced)
    if form and not (bracket or is_higher or _key(form[0]) in _FORM_WORDS or form[0].istitle()):
        return None
    if form and len(_key(form[0])) == 1 and not bracket:
        return None
    if authors.istitle() and authors.isalpha() and not (is_higher or _GENUS_ENDING.fullmatch(head)):
        return None  # Red Deer
    rank: Rank = "higher" if is_higher else "genus"
    return TaxonName(" ".join([head, *bracket, *form]), rank, sure, sure, dropped=authors)


def _is_epithet(word: str, spaced: bool) -> bool:
    """Tell an epithet from an author. One with a capital must at least end as Latin does."""
    plain = word.rstrip(".")
    if not _LATIN.fullmatch(plain) or _key(word) in _NOT_EPITHETS | _PARTICLES:
        return False
    return plain[0].islower() or (spaced and bool(_EPITHET_ENDING.fullmatch(word)))


def _is_citation(word: str) -> bool:
    return word in ("&", "et", "and") or bool(_YEAR.fullmatch(word))


def _form_and_authors(words: list[str], spaced: bool) -> tuple[list[str], str]:
    """Sort the words after a name into those that tell forms apart, and the authors."""
    words = [word for word in words if word and _key(word) not in _SUBSPECIES]
    if not spaced:
        return [word.rstrip(".") for word in words], ""
    if "+" in words or "/" in words:
        return words, ""
    form: list[str] = []
    authors: list[str] = []
    for position, word in enumerate(words):
        is_marked = position > 0 and _key(words[position - 1]) in {*_FORM_MARKS, "subgen"}
        if not is_marked and _is_author(word, words[position + 1 :], bool(authors)):
            authors.append(word)
        elif _key(word) not in {*_UNIDENTIFIED, *_FILLERS, *_QUALIFIERS}:
            form.append(word)
    return form, " ".join(authors)


def _is_author(word: str, following: list[str], after_author: bool) -> bool:
    plain = word.strip("()[]")
    if _YEAR.search(plain):
        return True
    if _key(plain) in _PARTICLES:
        return after_author or (bool(following) and _is_author(following[0], following[1:], False))
    if len(plain) == 1 or any(char.isdigit() for char in plain):
        # "pachyderma L" coils to the left; "taurus L., 1758" is Linnaeus's.
        return plain.isupper() and bool(following) and bool(_YEAR.fullmatch(following[0]))
    surname = re.sub(rf"^(?:(?:{'|'.join(_PARTICLES)}) |[dl]['’])+", "", plain)
    return surname[:1].isupper()


def name_key(text: str) -> str:
    """Give the key by which two spellings of one name compare equal."""
    return parse_name(text).name.casefold()


def typed_key(text: str) -> str:
    """Give a name's words without letter case or punctuation, which R and spreadsheets change.

    >>> typed_key("Pinus (diploxylon)") == typed_key("Pinus..diploxylon.")
    True
    """
    return " ".join(re.findall(r"[^\W_]+|\?", text.casefold())) or text


def looks_latin(text: str) -> bool:
    """Tell whether a label has the form and the ending of a scientific name.

    It is evidence only when counted over many labels: a cave may be called Gruta, and a genus Pan.

    >>> [looks_latin(text) for text in ("Equus caballus", "Poaceae", "G. ruber", "Cave 1", "gdd")]
    [True, True, True, False, False]
    """
    name = parse_name(text)
    if name.rank == "informal":
        return bool(re.match(r"[A-Z][._] ?[a-z]{3}", text))
    if not name.name or text.islower():
        return False
    head = name.name.split()[0]
    return name.rank == "higher" or name.is_open or bool(_GENUS_ENDING.fullmatch(head))


def match_names(names: Iterable[str], known: Iterable[str]) -> list[str | None]:
    """Find each name among the known ones: as it is, or else by its species or genus.

    Examples
    --------
    >>> match_names(["equus quagga", "Bos sp.", "Ovis"], ["Equus", "Bos"])
    ['Equus', 'Bos', None]
    """
    entries = list(known)
    exact = {entry.casefold(): entry for entry in entries}
    # A known name stands for another spelling only if no second known name does.
    spellings: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if name_key(entry):
            spellings[typed_key(name_key(entry))].add(entry)
    by_key = {key: min(found) for key, found in spellings.items() if len(found) == 1}
    by_key |= {typed_key(entry): entry for entry in reversed(entries) if entry}

    def match(text: str) -> str | None:
        name = parse_name(text)
        keys = (typed_key(one) for one in (text, name.name, name.at("species"), name.genus))
        return exact.get(text.casefold()) or next((by_key[k] for k in keys if k in by_key), None)

    return [match(name) for name in names]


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
    right = dict.fromkeys(known or ())
    for name in right:
        for variant in _one_letter_short(name):
            index[variant].append(name)
    suggestions = {}
    for name in dict.fromkeys(names):
        variants = [] if name in right else _one_letter_short(name)
        near = (other for variant in variants for other in index.get(variant, ()))
        close = (other for other in near if _one_slip_apart(name.casefold(), other.casefold()))
        if first := next(close, None):
            suggestions[name] = first
        if known is None:
            for variant in variants:
                index[variant].append(name)
    return suggestions


def _one_letter_short(name: str) -> list[str]:
    """List a name and its one-letter deletions. Short names and codes are too alike to judge."""
    key = name.casefold()
    if not 5 <= len(key) <= _LONGEST_NAME or parse_name(name).rank == "informal" or " sp. " in key:
        return []
    return [key, *(key[:i] + key[i + 1 :] for i in range(len(key)))]


def _one_slip_apart(one: str, other: str) -> bool:
    """Of two names that share a deletion, rule out those that need two separate edits."""
    differ = [at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]]
    swapped = len(differ) == 2 and sorted(one) == sorted(other)
    return one[0] == other[0] and (len(one) != len(other) or len(differ) < 2 or swapped)

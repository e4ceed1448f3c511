"""Genera and species in italics, wherever they stand in a sentence, a table or a figure.

Sentences stay plain text. A study lists its taxa, and pages and figures find them in the text.
"""

import re
from collections.abc import Iterable
from functools import cache

from paleoml.io.values.names import looks_latin, parse_name

# No genus ends as a family or a subfamily does, but a few end as other ranks do (Emydoidea).
_NEVER_A_GENUS = re.compile(r".+(idae|inae|eae|formes|raptora|ischia)|Others?")
_SELDOM_A_GENUS = re.compile(r".{3,}(dactyla|sauria|poda)")
_HAS_LATIN_EPITHET = re.compile(r"[A-Z][a-z]+[ _][a-z]{2,}(us|um|is|a|ae|i|es|ens)")
# As in "Unnamed dromaeosaurid" and "Basal Theropoda".
_DESCRIBES_A_GROUP = re.compile(r"\w+ ([a-z]+(id|pod|saur|ian|form)|[A-Z][a-z]+(ae|poda|ia|oidea))")
_RANK_OF_GENERA = re.compile(r"gen(us|era|re)|g[eé]nero|gattung", re.IGNORECASE)
_ABBREVIATED = re.compile(r"[A-Z](\.|\.?[ _])((cf|aff)\.?[ _])?[a-z]{3,}")
# Text between tags, if it has a capital. Users' own angle brackets are escaped by then.
_TEXT = re.compile(r">[^<A-Z]*+[A-Z][^<]*")
# A word with a capital, and what may be its subgenus, qualifiers and epithets.
_PHRASE = re.compile(
    r"(?<![\w/])[A-Z](?:[a-z]+|\.[a-z]*)?\??(?: \([A-Z][a-z]+\)(?= [a-z]))?"
    r"(?:[ _/][a-z-]+[.…]?){0,3}(?!\.?\w)"
)
_WORD = re.compile(r"[A-Z]\.|[A-Za-z-]+…?")
_UPRIGHT = {"sp", "type", "form", "group"}
_QUALIFIERS = {"cf", "aff", "ex", "gr", "ssp", "subsp", "var"}


def italic_names(labels: Iterable[object], rank: str = "") -> list[str]:
    """The genera and species among the labels of one column.

    `rank` is the column's header, or the rank at which its names were read. Unless it says that
    they are genera, the labels must show it, so "Sheep", "Female" and clades stay upright.

    >>> italic_names(["Equus cf. quagga", "Bos", "Bovidae indet.", "Cervoidea"])
    ['Bos', 'Equus quagga']
    >>> italic_names(["Emydoidea", "Emydidae"], "genus"), italic_names(["Male", "Female"], "sex")
    (['Emydoidea'], [])
    """
    texts = set(map(str, labels))
    are_genera = bool(_RANK_OF_GENERA.search(rank))
    n_latin = sum(looks_latin(text) or bool(_HAS_LATIN_EPITHET.fullmatch(text)) for text in texts)
    if not are_genera and 4 * n_latin < len(texts):
        return []
    species, genera, higher = set(filter(_ABBREVIATED.fullmatch, texts)), set(), set()
    for text in texts:
        name = parse_name(text)
        if name.indeterminate or name.rank == "informal" or _DESCRIBES_A_GROUP.fullmatch(text):
            continue
        head, *others = name.name.split()
        may_be_higher = name.rank == "higher" or _SELDOM_A_GENUS.fullmatch(head)
        has_epithet = name.rank == "species" or "/" in name.name
        if has_epithet and others and others[0] in text:
            species.add(name.name)
        elif _NEVER_A_GENUS.fullmatch(head) or (may_be_higher and not are_genera):
            higher.add(head)
        else:
            genera.add(head)
    # Among clades, a single word is one more clade.
    are_clades = not are_genera and "tax" not in rank.lower() and len(higher) > len(genera)
    return sorted(species if are_clades else species | genera)


def italicised(markup: str, taxa: Iterable[str], start: str = "<i>", end: str = "</i>") -> str:
    """HTML or SVG with `start` and `end` around each name that `italic_names` gave.

    >>> italicised("<p>Equus cf. quagga and Equus sp. were found.</p>", ["Equus quagga"])
    '<p><i>Equus</i> cf. <i>quagga</i> and <i>Equus</i> sp. were found.</p>'
    """
    epithets: dict[str, set[str]] = {}
    for genus, *others in filter(None, map(_WORD.findall, taxa)):
        for spelling in (genus, genus[0], f"{genus[0]}."):
            epithets.setdefault(spelling, set()).update(set(others) - _QUALIFIERS - _UPRIGHT)

    @cache
    def marked(phrase: str) -> str:
        for word in reversed(_italic_words(phrase, epithets)):
            phrase = f"{phrase[: word.start()]}{start}{word[0]}{end}{phrase[word.end() :]}"
        return phrase.replace(f"{end} {start}", " ")

    def in_text(text: re.Match[str]) -> str:
        return _PHRASE.sub(lambda phrase: marked(phrase[0]), text[0])

    return _TEXT.sub(in_text, markup) if epithets else markup


def _italic_words(phrase: str, epithets: dict[str, set[str]]) -> list[re.Match[str]]:
    genus, *others = _WORD.finditer(phrase)
    if genus[0] not in epithets:
        return []
    words = [genus]
    for word in others:
        is_subgenus, is_cut_short = word[0][0].isupper(), word[0].endswith("…")
        if is_subgenus or is_cut_short or word[0] in epithets[genus[0]]:
            words.append(word)
        elif word[0] not in _QUALIFIERS:
            break
    # An initial alone is no name.
    return [] if words == [genus] and len(genus[0].rstrip(".")) == 1 else words

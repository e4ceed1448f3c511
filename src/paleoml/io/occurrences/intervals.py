"""The ages of named intervals, from the International Chronostratigraphic Chart, v2024/12.

Cohen, K. M., Finney, S. C., Gibbard, P. L. and Fan, J.-X. (2013, updated). The ICS International
Chronostratigraphic Chart. Episodes 36, 199-204.
"""

import re
import unicodedata
from functools import cache

# Each stage with the age of its base in Ma, youngest first. Its top is the base of the one before.
_STAGES = """
meghalayan 0.0042, northgrippian 0.0082, greenlandian 0.0117, late pleistocene 0.129,
chibanian 0.774, calabrian 1.8, gelasian 2.58, piacenzian 3.6, zanclean 5.333, messinian 7.246,
tortonian 11.63, serravallian 13.82, langhian 15.98, burdigalian 20.45, aquitanian 23.04,
chattian 27.3, rupelian 33.9, priabonian 37.71, bartonian 41.03, lutetian 48.07, ypresian 56,
thanetian 59.24, selandian 61.66, danian 66, maastrichtian 72.2, campanian 83.6, santonian 85.7,
coniacian 89.8, turonian 93.9, cenomanian 100.5, albian 113.2, aptian 121.4, barremian 125.77,
hauterivian 132.6, valanginian 137.05, berriasian 143.1, tithonian 149.2, kimmeridgian 154.8,
oxfordian 161.5, callovian 165.3, bathonian 168.2, bajocian 170.9, aalenian 174.7, toarcian 184.2,
pliensbachian 192.9, sinemurian 199.5, hettangian 201.4, rhaetian 205.7, norian 227.3, carnian 237,
ladinian 241.464, anisian 246.7, olenekian 249.9, induan 251.902, changhsingian 254.14,
wuchiapingian 259.51, capitanian 264.28, wordian 266.9, roadian 274.4, kungurian 283.3,
artinskian 290.1, sakmarian 293.52, asselian 298.9, gzhelian 303.7, kasimovian 307,
moscovian 315.2, bashkirian 323.4, serpukhovian 330.3, visean 346.7, tournaisian 358.86,
famennian 372.15, frasnian 382.31, givetian 387.95, eifelian 393.47, emsian 410.62, pragian 413.02,
lochkovian 419.62, pridoli 422.7, ludfordian 425, gorstian 426.7, homerian 430.6,
sheinwoodian 432.9, telychian 438.6, aeronian 440.5, rhuddanian 443.1, hirnantian 445.2,
katian 452.8, sandbian 458.2, darriwilian 469.4, dapingian 471.3, floian 477.1, tremadocian 486.85,
stage 10 491, jiangshanian 494.2, paibian 497, guzhangian 500.5, drumian 504.5, wuliuan 506.5,
stage 4 514.5, stage 3 521, stage 2 529, fortunian 538.8, ediacaran 635
"""
# Each longer interval, with its oldest and its youngest stage.
_LONGER = """
holocene: greenlandian meghalayan, early holocene: greenlandian, middle holocene: northgrippian,
late holocene: meghalayan, pleistocene: gelasian late_pleistocene, middle pleistocene: chibanian,
early pleistocene: gelasian calabrian, quaternary: gelasian meghalayan,
pliocene: zanclean piacenzian, early pliocene: zanclean, late pliocene: piacenzian,
miocene: aquitanian messinian, early miocene: aquitanian burdigalian,
middle miocene: langhian serravallian, late miocene: tortonian messinian,
neogene: aquitanian piacenzian, oligocene: rupelian chattian, early oligocene: rupelian,
late oligocene: chattian, eocene: ypresian priabonian, early eocene: ypresian,
middle eocene: lutetian bartonian, late eocene: priabonian, paleocene: danian thanetian,
early paleocene: danian, middle paleocene: selandian, late paleocene: thanetian,
paleogene: danian chattian, cenozoic: danian meghalayan, cretaceous: berriasian maastrichtian,
early cretaceous: berriasian albian, late cretaceous: cenomanian maastrichtian,
jurassic: hettangian tithonian, early jurassic: hettangian toarcian,
middle jurassic: aalenian callovian, late jurassic: oxfordian tithonian, triassic: induan rhaetian,
early triassic: induan olenekian, middle triassic: anisian ladinian,
late triassic: carnian rhaetian, mesozoic: induan maastrichtian, permian: asselian changhsingian,
cisuralian: asselian kungurian, guadalupian: roadian capitanian,
lopingian: wuchiapingian changhsingian, early permian: asselian kungurian,
middle permian: roadian capitanian, late permian: wuchiapingian changhsingian,
carboniferous: tournaisian gzhelian, mississippian: tournaisian serpukhovian,
pennsylvanian: bashkirian gzhelian, early carboniferous: tournaisian serpukhovian,
late carboniferous: bashkirian gzhelian, early mississippian: tournaisian,
middle mississippian: visean, late mississippian: serpukhovian, early pennsylvanian: bashkirian,
middle pennsylvanian: moscovian, late pennsylvanian: kasimovian gzhelian,
devonian: lochkovian famennian, early devonian: lochkovian emsian,
middle devonian: eifelian givetian, late devonian: frasnian famennian,
silurian: rhuddanian pridoli, llandovery: rhuddanian telychian, wenlock: sheinwoodian homerian,
ludlow: gorstian ludfordian, ordovician: tremadocian hirnantian,
early ordovician: tremadocian floian, middle ordovician: dapingian darriwilian,
late ordovician: sandbian hirnantian, cambrian: fortunian stage_10,
terreneuvian: fortunian stage_2, series 2: stage_3 stage_4, miaolingian: wuliuan guzhangian,
furongian: paibian stage_10, paleozoic: fortunian changhsingian
"""
_SPELLINGS = {
    r"\b(lower|earliest)\b": "early",
    r"\b(upper|latest)\b": "late",
    r"\bmid\b[- ]?": "middle ",
    "palaeo": "paleo",
    r"\b(mio|plio|oligo)(?=[-/])": r"\1cene",
    r"\bcambrian (?=s)|\?": "",
}
_PART = re.compile(r"(early|middle|late)\b ?")


def interval_ages(text: str) -> tuple[float, float] | None:
    """Give the oldest and youngest age, in Ma, of an interval or a span of them.

    A part that the chart does not define, such as the early Tortonian, takes the whole's ages.

    >>> interval_ages("Upper Miocene"), interval_ages("Tortonian-Zanclean"), interval_ages("MN 9")
    ((11.63, 5.333), (11.63, 3.6), None)
    """
    plain = unicodedata.normalize("NFKD", text.replace("–", "-")).encode("ascii", "ignore")
    words = " ".join(plain.decode().lower().replace("_", " ").split())
    for pattern, usual in _SPELLINGS.items():
        words = re.sub(pattern, usual, words)
    # In "Miocene (Tortonian)" the brackets hold the narrower name.
    if bracket := re.fullmatch(r"(.+?) ?\((.+)\)", words):
        return interval_ages(bracket[2]) or interval_ages(bracket[1])
    parts = re.split(r" ?(?:[-/]|\bto\b|\bor\b) ?", words.strip())
    last = _PART.sub("", parts[-1])
    spans = [_look_up(f"{part} {last}" if _PART.fullmatch(part) else part) for part in parts]
    known = [span for span in spans if span]
    if len(known) < len(spans):
        return None
    return max(oldest for oldest, _ in known), min(youngest for _, youngest in known)


def _look_up(name: str) -> tuple[float, float] | None:
    while name not in _chart() and _PART.match(name):
        name = _PART.sub("", name, count=1)
    return _chart().get(name)


@cache
def _chart() -> dict[str, tuple[float, float]]:
    chart, top = {}, 0.0
    for entry in _STAGES.split(","):
        name, base = entry.strip().rsplit(" ", 1)
        chart[name] = (float(base), top)
        top = float(base)
    for entry in _LONGER.split(","):
        name, ends = entry.strip().split(": ")
        stages = [chart[stage.replace("_", " ")] for stage in ends.split()]
        chart[name] = (stages[0][0], stages[-1][1])
    return chart

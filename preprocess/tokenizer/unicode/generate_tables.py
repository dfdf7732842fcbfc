"""Prints tables.inc: the Unicode facts that the pinned `tokenizers` package acts on.

Its regex engine, its normalizer and its other parts each follow another version of Unicode, and the system's
libraries follow yet others. So every table is found by asking the package itself.

    python generate_tables.py > tables.inc     # in the environment that `scripts/test --peers` makes
"""

import textwrap
import unicodedata
from collections.abc import Iterable

from tokenizers import Regex, normalizers, pre_tokenizers

CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
SCRIPTS = "Arabic Cyrillic Devanagari Greek Han Hangul Hebrew Hiragana Katakana Khmer Lao Latin Myanmar Thai"
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # Their mappings are arithmetic.
EVERY = "".join(chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000)


def kept_by(splitter: pre_tokenizers.PreTokenizer) -> set[str]:
    return set("".join(piece for piece, _ in splitter.pre_tokenize_str(EVERY)))


def matching(pattern: str) -> set[str]:
    return kept_by(pre_tokenizers.Split(Regex(pattern + "+"), "removed", invert=True))


def glued_to(neighbour: str, splitter: pre_tokenizers.PreTokenizer) -> set[str]:
    """The characters that the splitter keeps in one piece with `neighbour`."""
    return {c for c in EVERY if splitter.pre_tokenize_str(neighbour + c)[0][0] == neighbour + c}


def named_sets() -> dict[str, set[str]]:
    sets = {name: matching(rf"\p{{{name}}}") for name in (CATEGORIES + " " + SCRIPTS).split()}
    sets["Space"] = matching(r"\s")
    sets["Word"] = matching(r"[\w]")
    sets["BareWord"] = matching(r"\w")
    sets["RustWord"] = glued_to("a", pre_tokenizers.Whitespace())
    sets["RustNumeric"] = glued_to("1", pre_tokenizers.Digits(individual_digits=False))
    sets["RustPunctuation"] = set(EVERY) - kept_by(pre_tokenizers.Punctuation("removed"))
    return sets


def ranges(characters: set[str]) -> list[tuple[int, ...]]:
    codes = set(map(ord, characters))
    firsts = sorted(c for c in codes if c - 1 not in codes)
    lasts = sorted(c for c in codes if c + 1 not in codes)
    return list(zip(firsts, lasts, strict=True))


def literal(text: str) -> str:
    return 'U"' + "".join(f"\\x{ord(c):x}" for c in text) + '"'


def print_array(kind: str, name: str, rows: Iterable[tuple[int | str, ...]]) -> None:
    items = ("{" + ",".join(v if isinstance(v, str) else f"0x{v:x}" for v in row) + "}," for row in rows)
    body = textwrap.fill(" ".join(items), 110, break_long_words=False)
    print(f"constexpr {kind} k{name}[] = {{\n{body}\n}};")


def print_normalization() -> None:
    nfd, nfkd = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str
    nfc = normalizers.NFC().normalize_str
    plain = [c for c in EVERY if ord(c) not in HANGUL_SYLLABLES]
    canonical = {c: d for c in plain if (d := nfd(c)) != c}
    compatible = {c: d for c in plain if (d := nfkd(c)) != canonical.get(c, c)}
    # A combining mark moves past one of the highest class or of the lowest. Classes never change once
    # assigned, so any later Unicode version has the value.
    probes = {c: f"\u0345{c}\u0334" for c in plain if c not in canonical}
    marks = [c for c, probe in probes.items() if nfd(probe) != probe]
    assert all(map(unicodedata.combining, marks)), "this Python's Unicode is older than the normalizer's"
    pairs = {c: [int(part, 16) for part in unicodedata.decomposition(c).split()] for c in canonical}
    print_array("Decomposition", "Canonical", ((ord(c), literal(d)) for c, d in canonical.items()))
    print_array("Decomposition", "Compatible", ((ord(c), literal(d)) for c, d in compatible.items()))
    print_array("CombiningClass", "Marks", ((ord(c), unicodedata.combining(c)) for c in marks))
    print_array("Composition", "Compositions", sorted((*pairs[c], ord(c)) for c in pairs if nfc(c) == c))


def main() -> None:
    print("// Written by generate_tables.py. Do not edit.")
    sets = named_sets()
    for name, characters in sets.items():
        print_array("Range", name, ranges(characters))
    print_array("NamedSet", "NamedSets", ((f'"{name}"', f"k{name}") for name in sets))
    print_normalization()


if __name__ == "__main__":
    main()

"""Prints tables.inc: the Unicode facts that the pinned `tokenizers` package acts on.

Its regex engine, its normalizer and its other parts each follow another version of Unicode, and the system's
libraries follow yet others. So every table is found by asking the package itself.

    python generate_tables.py > tables.inc     # in the environment that `scripts/test --peers` makes
"""

import struct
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


def changed_by(normalizer: normalizers.Normalizer) -> dict[str, str]:
    """What the normalizer makes of each character that it changes. It must leave "|" alone."""
    characters = [
        c for c in EVERY if c != "|" and not "\U00034000" <= c < "\U000e0000"
    ]  # Skips empty planes.
    results = normalizer.normalize_str("|".join(characters)).split("|")
    return {c: result for c, result in zip(characters, results, strict=True) if result != c}


def normalizer_sets() -> dict[str, set[str]]:
    """The characters that the normalizers remove, replace by a space or put between spaces."""
    bert = changed_by(normalizers.BertNormalizer(strip_accents=False, lowercase=False))
    nmt = changed_by(normalizers.Nmt())
    accents = changed_by(normalizers.BertNormalizer(False, False, strip_accents=True, lowercase=False))
    return {
        "BertRemoved": {c for c, result in bert.items() if not result},
        "BertSpace": {c for c, result in bert.items() if result == " "},
        "BertIdeograph": {c for c, result in bert.items() if result == f" {c} "},
        "BertAccent": {c for c, result in accents.items() if not result},
        "NmtRemoved": {c for c, result in nmt.items() if not result},
        "NmtSpace": {c for c, result in nmt.items() if result == " "},
        "RustMark": set(changed_by(normalizers.StripAccents())),
    }


def precompiled_with_key(key: str) -> normalizers.Normalizer:
    """A character map whose one key becomes "#". Each node of its double array gets a block of 256 units."""
    encoded = key.encode()
    units = [0] * 256 * (len(encoded) + 2)
    units[0] = 256 << 10
    for depth, byte in enumerate(encoded, 1):
        node = 256 * depth ^ byte
        units[node] = (node ^ 256 * (depth + 1)) << 10 | (depth == len(encoded)) << 8 | byte
    units[-256] = 1 << 31
    return normalizers.Precompiled(struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + b"#\0")


def grapheme_sets() -> dict[str, set[str]]:
    """The classes of UAX #29. Precompiled shows them, because it replaces a short cluster as a whole."""
    candidates = [
        c for c in EVERY if c not in "\n#" and (c < "\U00020000" or "\U000e0000" <= c < "\U000e1000")
    ]

    def joined(before: str, after: str, key: str) -> set[str]:
        """The characters c for which no cluster starts at `key` in before + c + after + key."""
        probes = "\n".join(f"{before}{c}{after}{key}\u0302" for c in candidates)
        results = precompiled_with_key(key).normalize_str(probes).split("\n")
        return {c for c, result in zip(candidates, results, strict=True) if not result.endswith("#")}

    zwj, emoji, consonant, virama = "\u200d", "\u00ae", "\u0915", "\u094d"
    after_letter = precompiled_with_key("a").normalize_str("\n".join("a" + c for c in candidates)).split("\n")
    attached = {c for c, result in zip(candidates, after_letter, strict=True) if result == "#"}
    prepend = joined("", "", "a")
    leading = joined("", "", "\u1100") - prepend
    jamo = joined("", "", "\u11a8") - prepend - set(map(chr, HANGUL_SYLLABLES))
    vowels = joined("", "", "\u1161") & jamo
    return {
        "GraphemeControl": (set(candidates) - joined("", "", "\u0301")) | {"\n"},
        "GraphemeAttached": attached,
        "GraphemeExtend": joined(emoji, zwj, emoji) & attached,
        "GraphemePrepend": prepend,
        "GraphemeEmoji": joined("", zwj, emoji),
        "GraphemeConsonant": joined("", virama, consonant),
        "GraphemeLinker": joined(consonant, "", consonant) - prepend,
        "GraphemeInConjunct": joined(consonant + virama, "", consonant) - prepend,
        "GraphemeLeading": leading,
        "GraphemeVowel": vowels,
        "GraphemeTrailing": jamo - vowels,
    }


def named_sets() -> dict[str, set[str]]:
    sets = {name: matching(rf"\p{{{name}}}") for name in (CATEGORIES + " " + SCRIPTS).split()}
    sets["Space"] = matching(r"\s")
    sets["Word"] = matching(r"[\w]")
    sets["BareWord"] = matching(r"\w")
    sets["RustWord"] = glued_to("a", pre_tokenizers.Whitespace())
    sets["RustNumeric"] = glued_to("1", pre_tokenizers.Digits(individual_digits=False))
    sets["RustPunctuation"] = set(EVERY) - kept_by(pre_tokenizers.Punctuation("removed"))
    return sets | normalizer_sets() | grapheme_sets()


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
    lowercase = changed_by(normalizers.Lowercase())
    print_array("Decomposition", "Lowercase", ((ord(c), literal(lower)) for c, lower in lowercase.items()))


if __name__ == "__main__":
    main()

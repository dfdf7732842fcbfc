"""Prints characters.inc: what Python's string methods know about each character.

The tokenizers follow other versions of Unicode than Python does, so the engine has tables of its own.

    python generate_characters.py > characters.inc     # in the environment that `scripts/test --peers` makes
"""

import textwrap
import unicodedata
from collections.abc import Callable, Iterable

CODES = range(0x110000)


def print_array(kind: str, name: str, items: Iterable[str]) -> None:
    print(
        f"constexpr {kind} k{name}[] = {{\n{textwrap.fill(' '.join(f'{item},' for item in items), 120)}\n}};"
    )


def print_edges(name: str, holds: Callable[[str], bool]) -> None:
    """Prints the code points at which the property changes, starting from false."""
    values = [False, *(holds(chr(code)) for code in CODES)]
    print_array("char32_t", name + "Edges", (hex(code) for code in CODES if values[code] != values[code + 1]))


def print_mapping(name: str, convert: Callable[[str], str]) -> None:
    """Prints runs of characters that move by one distance, and then the characters that become several."""
    runs: list[list[int]] = []
    expansions = []
    for code in CODES:
        converted = convert(chr(code))
        if len(converted) > 1:
            expansions.append(f"{{{code:#x},{{{','.join(hex(ord(c)) for c in converted)}}}}}")
        elif distance := ord(converted) - code:
            first, last, stride, previous = runs[-1] if runs else (0, 0, 0, 0)
            if previous == distance and code - last in ((1, 2) if first == last else (stride,)):
                runs[-1] = [first, code, code - last, distance]
            else:
                runs.append([code, code, 1, distance])
    print_array("CaseRun", name + "Runs", (f"{{{a:#x},{b:#x},{stride},{by}}}" for a, b, stride, by in runs))
    print_array("CaseExpansion", name + "Expansions", expansions)


def is_case_ignorable(character: str) -> bool:
    """Python does not expose this property, but it skips such characters when it looks for a final sigma."""
    return f"a{character}Σ".lower()[-1] == "ς" and f"{character}Σ".lower()[-1] != "ς"


def main() -> None:
    print(f"// Written by generate_characters.py, from Unicode {unicodedata.unidata_version}. Do not edit.")
    print_edges("Printable", str.isprintable)
    print_edges("Alpha", str.isalpha)
    print_edges("Decimal", str.isdecimal)
    print_edges("Digit", str.isdigit)
    print_edges("Numeric", str.isnumeric)
    print_edges("Lower", str.islower)
    print_edges("Upper", str.isupper)
    print_edges("Title", lambda character: unicodedata.category(character) == "Lt")
    print_edges("CaseIgnorable", is_case_ignorable)
    print_mapping("Lower", str.lower)
    print_mapping("Upper", str.upper)
    print_mapping("Title", str.title)


if __name__ == "__main__":
    main()

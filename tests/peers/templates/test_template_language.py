"""Compares the engine with Jinja2 on each builtin, and on random expressions, statements and white space.

Set DCP_TEST_SEED to try other cases.
"""

import os
import random
import re
from collections.abc import Sequence
from typing import Any

import markupsafe
from jinja_oracle import Tally, Variables, compare

SEED = int(os.environ.get("DCP_TEST_SEED", 1))

STRINGS = [
    "",
    " ",
    "a",
    "ab",
    "b",
    "a b  a",
    " Hello, wORLD-wide (x)\n",
    "a,b,,c",
    "é東😀é",
    "ΑΣ ΑΣ'Α ß ǆ",
    "k",
    "n.0",
]
STRINGS += [
    "one\n\n two\r\nthree\u2028",
    "it's",
    "\"<&>'\\\x7f\x01\u200b",
    "\u3000a\x1f",
    "12",
    " -1_0 ",
    "2.50",
    "1e3",
]
STRINGS += ["nan", "items", "upper", "%s and %r", "%05d|%-4s|%%", "%.2f", "{} {}", "{1}{0}{{}}", "{k}", "k,n"]
NUMBERS = [0, 1, 2, 3, -1, -2, 7, 2**63, 0.0, 0.5, 2.5, -7.25, 1e16, 1e-5, 2.675, True, False, None]
CONTAINERS: list[Any] = [
    [],
    [3, 1, 2, 1],
    ["b", "A", "a", "B"],
    ["a", 1, None, [2.5]],
    [["k", 1], ["j", 2]],
    {},
]
CONTAINERS += [
    {"k": "v", "B": 2, "a": None},
    {"items": 1, "k": {"n": [1]}, "pop": 2},
    [", ", ":"],
    {"b": 1, "A": 0},
]
CONTAINERS += [[{"k": "b", "n": [2]}, {"k": "A", "n": [1]}, {"k": "a", "n": [2]}], [{"k": 1}, {}, {"k": 0}]]

# The letters A, B and C stand for operands.
OPERATORS = """
    A+B; A-B; A*B; A/B; A//B; A%B; A**2; A**-1; A**0.5; 3**(A%70); A~B; A+B+C; -A; +A; not A; A and B;
    A or B; A==B; A!=B; A<B; A<=B; A>B; A>=B; A<B<C; A in B; A not in B; A if B; A if B else C; A[B];
    A[B:]; A[:B]; A[B:C]; A[::B]; A[B:C:-1]; A[B::C]; A[0]; A[-1]; A.0; A.k; A['k']; A.k.n;
    A.items is defined; A['items'] is callable; A.pop; [A, B]; (A,); (A, B); {'k': A}; {A: B, C: 1};
    A%(B, C); range(A)|list; range(A, B, C)|list; range(7)[A:B:C]|list; dict(A); dict(A, k=B);
    namespace(A).k; namespace(k=A)[B]; dict(*A); dict(k=B, **A); A.split(*B); A|d(*B, **C); A()"""
FILTERS = """
    abs; capitalize; count; d; default(B); default(B, C); dictsort; dictsort(B, 'value');
    dictsort(reverse=B); e; first; float; float(B); forceescape; format(B); format(B, C); indent;
    indent(B, C); indent(2, blank=B); int; int(B); items|list; join; join(B); join(B, 'k'); last; length;
    list; lower; map('upper')|list; map('default', B, C)|list; map(attribute=B)|list;
    map(attribute='k', default=B)|list; max; min(B); max(attribute='k'); reject|list;
    reject('eq', B)|list; rejectattr('k')|list; replace(B, C); replace(B, '-', C); reverse|list;
    reverse is sequence; round; round(B); round(2, 'ceil'); round(1, 'floor'); safe; select('in', B)|list;
    select(B) is true; select|first; selectattr('k', 'defined')|list; selectattr(B, '>', C)|list; sort;
    sort(B, C); sort(attribute=B); string; sum; sum(start=B); title; tojson; tojson(B); tojson(indent=B);
    tojson(separators=B); tojson(sort_keys=B, indent=1); trim; trim(B); truncate(B);
    truncate(7, B, leeway=0); truncate(3, end=B); unique|list; unique(B, 'k')|list; upper"""
METHODS = """
    capitalize(); copy(); count(B); count(B, C); endswith(B); endswith(B, 0, C); find(B); find(B, C);
    format(B, C); format(k=B); get(B); get(B, C); index(B); isalnum(); isalpha(); isdecimal(); isdigit();
    islower(); isnumeric(); isspace(); isupper(); items(); join(B); keys(); lower(); lstrip(); lstrip(B);
    partition(B); pop(); removeprefix(B); removesuffix(B); replace(B, C); replace(B, '-', C); rfind(B);
    rfind(B, 1, C); rindex(B); rpartition(B); rsplit(B); rsplit(B, C); rsplit(maxsplit=B); rstrip();
    rstrip(B); split(); split(B); split(B, C); split(none, B); splitlines(); splitlines(true);
    startswith(B); startswith(B, C); startswith((B, C)); strip(); strip(B); title(); upper(); values()"""
TESTS = """
    boolean; callable; defined; divisibleby(B); eq(B); escaped; even; false; float; ge(B); gt(B); in(B);
    integer; iterable; le(B); lower; lt(B); mapping; ne(B); not none; number; odd; sameas(B);
    sameas false; sequence; string; true; undefined; upper"""
FORMS = [
    prefix + form.strip()
    for prefix, forms in [("", OPERATORS), ("A|", FILTERS), ("A.", METHODS), ("A is ", TESTS)]
    for form in forms.split(";")
]
# JSON cannot hold these kinds of value.
SPECIAL_OPERANDS = [
    "(a|safe)",
    "(a, b)",
    "range(3)",
    "([a, b]|select)",
    "{'k': a}.keys()",
    "{'k': a}.items()",
]
SPECIAL_OPERANDS += ["{'k': a}.values()", "namespace(k=a)", "a.upper", "(a ~ '<' ~ b)"]


def fill(form: str, operands: Sequence[str]) -> str:
    return re.sub(r"\b[ABC]\b", lambda letter: operands["ABC".index(letter[0])], form)


def random_sets(rng: random.Random, count: int) -> list[Variables]:
    """Half of the sets have the types that most builtins want. In the others a variable may be missing."""
    small = [-3, -1, 0, 1, 2, 5, None]
    parts = ["", "a", " ", ",", "b", "é", "ab", "k", "\n"]
    anything = STRINGS + NUMBERS + CONTAINERS
    likely = [
        (STRINGS, parts, small),
        (STRINGS, parts, parts),
        (NUMBERS, NUMBERS, small),
        (CONTAINERS, parts, small),
    ]
    likely += [(STRINGS + CONTAINERS, small, small)]
    sets = []
    for i in range(count):
        pools = rng.choice(likely) if i % 2 == 0 else (anything,) * 3
        chosen = zip("abc", map(rng.choice, pools), strict=True)
        sets.append({name: value for name, value in chosen if i % 2 == 0 or rng.random() < 0.9})
    return sets


def assert_mostly_rendered(tallies: Sequence[Tally], least_share: float) -> None:
    """An engine that refused everything would never differ, and cases that all fail would show nothing."""
    same = sum(tally.same for tally in tallies)
    # Python prints a generator with its address, which nothing could match.
    refusals = [reason for tally in tallies for reason in tally.refusals if "printing" not in reason]
    assert len(refusals) <= 0.1 * same, (len(refusals), same, set(refusals))
    assert same >= least_share * (same + sum(tally.both_failed for tally in tallies))


def test_each_builtin_on_every_kind_of_value() -> None:
    # These suit the forms that random values seldom do.
    sets = [
        {"a": "%s,%r", "b": [",", ":"], "c": {}},
        {"a": "%s", "b": [], "c": {}},
        {"a": "abcb", "b": "b", "c": 1},
    ]
    sets += [{"a": [{"k": 1}], "b": "k", "c": 0}, {"a": 1, "b": 9, "c": 2}, {"a": {"j": 1}, "b": 1, "c": 0}]
    sets += random_sets(random.Random(SEED), 200)
    tallies = compare(["{{ [" + fill(form, "abc") + "] }}" for form in FORMS], sets)
    never_rendered = {form for form, tally in zip(FORMS, tallies, strict=True) if tally.same == 0}
    assert never_rendered <= {"A()", "A.pop()"}, never_rendered
    assert_mostly_rendered(tallies, 0.4)


def test_random_expressions() -> None:
    rng = random.Random(SEED)

    def expression(depth: int) -> str:
        if depth == 0:
            return rng.choice(SPECIAL_OPERANDS if rng.random() < 0.3 else "abc")
        operands = [expression(depth - 1), expression(rng.randrange(depth)), expression(0)]
        form = rng.choice(FORMS)
        if form.startswith("A."):
            operands[0] = f"({operands[0]})"
        # Leaving out the parentheses tests precedence.
        return fill(form, operands) if rng.random() < 0.4 else f"({fill(form, operands)})"

    templates = ["{{ " + expression(rng.choice([1, 1, 2, 2, 3])) + " }}" for _ in range(700)]
    assert_mostly_rendered(compare(templates, random_sets(rng, 16)), 0.2)


def test_every_attribute_of_pythons_types() -> None:
    values = ["", markupsafe.Markup(), [], (), {}, 1, 1.0, range(1), {}.keys(), (_ for _ in ())]
    names = sorted({name for value in values for name in dir(value) if not name.startswith("_")})
    operands = ["'x'", "[1]", "{'k': 1}", "1", "1.5", "none", "true", *SPECIAL_OPERANDS[:8]]
    templates = ["{{ (" + operand + ")[b] is defined }}" for operand in operands]
    tallies = compare(templates, [{"a": "x", "b": name} for name in names])
    assert not any(tally.refusals for tally in tallies[:3])
    compare(["{{ a." + name + " is number }}" for name in names], [{"a": dict.fromkeys(names, 1)}])


def test_case_and_classes_of_characters() -> None:
    every = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    cased = [c for c in every if c.lower() != c or c.upper() != c or c.title() != c or c.isspace()]
    characters = every[:0x250] + cased + random.Random(SEED).sample(every[:0x20000], 1500)
    body = """{{ [c, c.upper(), c.lower(), (c ~ 'a').title(), ('a' ~ c ~ 'Σ').lower(),
        (c ~ 'a')|title, c|trim, c.isalpha(), c.isalnum(), c.isdigit(), c.isdecimal(), c.islower(),
        c.isupper(), c.splitlines(), c|tojson(1)] }}"""
    chunks = [{"a": "".join(characters[at : at + 8])} for at in range(0, len(characters), 8)]
    (tally,) = compare(["{% for c in a %}" + body + "{% endfor %}"], chunks)
    assert tally.same == len(chunks)


class RandomStatements:
    """Writes programs that assign to a few names in all kinds of scope."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def value(self, in_loop: bool) -> str:
        values = [
            "a",
            "b",
            "c",
            "ns.v",
            "1",
            "0",
            "a ~ b",
            "ns.v ~ 'x'",
            "b is defined",
            "ns.v|string|length < 3",
        ]
        fields = ["index", "revindex0", "first", "last", "length", "previtem", "nextitem", "cycle(1, 0)"]
        return (
            "loop." + self.rng.choice(fields)
            if in_loop and self.rng.random() < 0.3
            else self.rng.choice(values)
        )

    def block(self, depth: int, in_loop: bool) -> str:
        return "".join(self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3)))

    def statement(self, depth: int, in_loop: bool) -> str:
        simple = [
            "{{ V }},",
            "[{{ a }}{{ b }}{{ c }}]",
            "{% set N = V %}",
            "{% set ns.v = V %}",
            "{% set N, N = V, V %}",
        ]
        simple += ["{{ m(V) if m is defined }}", "{{ m(c=V)|upper if m is defined }}"]
        simple += ["{% if V %}{% break %}{% endif %}", "{% if V %}{% continue %}{% endif %}"] * in_loop
        compound = [
            "{% if V %}S{% endif %}",
            "{% if V %}S{% elif V %}S{% else %}S{% endif %}",
            "{% for N in [1, 0, 2] %}L{% endfor %}",
            "{% for N in 'pq' %}L{% else %}S{% endfor %}",
            "{% for N in range(4) if V %}L{% else %}S{% endfor %}",
            "{% for N, N in [[1, 2], [0, 3]]|select if V %}L{% endfor %}",
            "{% set N %}S{% endset %}",
            "{% set N | upper %}S{% endset %}",
            "{% filter replace('1', V) %}S{% endfilter %}",
            "{% with N = V %}S{% endwith %}",
            "{% macro m(a, c=V) %}"
            "{% if ns.calls < 4 %}{% set ns.calls = ns.calls + 1 %}F{% endif %}{% endmacro %}",
        ]
        parts = {
            "V": lambda: self.value(in_loop),
            "N": lambda: self.rng.choice("abc"),
            "S": lambda: self.block(depth - 1, in_loop),
            "L": lambda: self.block(depth - 1, True),
            "F": lambda: self.block(depth - 1, False),
        }
        form = self.rng.choice(compound if depth > 0 and self.rng.random() < 0.6 else simple)
        return re.sub("[VNSLF]", lambda letter: parts[letter[0]](), form)


def test_random_statements() -> None:
    writer = RandomStatements(random.Random(SEED))
    start = "{% set ns = namespace(v='', calls=0) %}"
    templates = [start + writer.block(3, False) + writer.block(0, False) for _ in range(120)]
    assert_mostly_rendered(compare(templates, [{}, {"a": "A", "b": 0}, {"b": "B", "c": "C"}]), 0.9)


def test_loops_whose_passes_are_skipped() -> None:
    """The engine cuts some searches short. These are such loops, and others that look much like them."""
    rng = random.Random(SEED)
    parts = {
        "I": [
            "a[loop.index:]",
            "a[loop.index:]",
            "a[::-1][i:]",
            "a[:i]",
            "a[3 - i:]",
            "a|select",
            "[ns, {}]",
        ],
        "C": [
            "not ns.v",
            "ns.v",
            "m.k == 1",
            "m.k == i",
            "'k' not in m",
            "m.k is defined",
            "m['k'] > 0",
            "m.v",
            "1 in g",
        ],
        "S": [
            "",
            "{% set ns.v = true %}",
            "{% set ns.v = true %}",
            "{% set ns.v = m %}",
            "{{ loop.index }}",
            ".",
        ],
    }
    bodies = ["{% if C %}S{% endif %}", "{% if C and C %}S{% endif %}", "{% if C %}S{% elif C %}S{% endif %}"]
    bodies += ["{% if C %}{% if C %}S{% endif %}{% endif %}"]
    outer = "{% set g = [1, 1, 0, 1]|select %}{% for i in range(4) %}{% set ns = namespace(v=false) %}"
    forms = [
        outer + "{% for m in I %}" + body + "{% else %}none{% endfor %}{{ ns.v }} {% endfor %}"
        for body in bodies
    ]
    templates = [re.sub("[ICS]", lambda letter: rng.choice(parts[letter[0]]), form) for form in forms * 60]
    sets = [
        {"a": rng.choices([{"k": 0}, {"k": 1}, {"k": 1}, {}, "k"], k=rng.randrange(6))} for _ in range(12)
    ]
    assert_mostly_rendered(compare(templates, sets), 0.5)


def test_random_white_space() -> None:
    rng = random.Random(SEED)

    def piece() -> str:
        forms = [
            "{%S set x = 1 S%}",
            "{{S 'v' S}}",
            "{#S c S#}",
            "{#S#}",
            "{%S raw S%}W{{ x }}W{%S endraw S%}",
            "WxW",
        ]
        spaces = ["", "", " ", "\n", "\t ", "\n  ", " \n\n", "\r\n", "\r", "\u00a0", "\x0c"]
        parts = {"S": ["", "", "", "-", "-", "+"], "W": spaces}
        return re.sub("[SW]", lambda letter: rng.choice(parts[letter[0]]), rng.choice(forms) + "W")

    templates = ["".join(piece() for _ in range(rng.randint(1, 4))) for _ in range(400)]
    assert_mostly_rendered(compare(templates, [{}]), 0.6)


def test_literals_and_corners() -> None:
    rendered = [
        r"""{{ 'a\n\t\x41\u00e9\U0001F600\101\7\q\'' "b\"" 'c\
d' }}{{ '}}' }}{{ {'a': {'b': 1}} }}""",
        "{{ [1_000, 0x1F, 0o17, 0b1_1, 00, 1e3, 1_0.5E-1, 1.0, 1e16, 1e-5, -0.0, True, None] }}",
        "{{ [[1, [2]]].0.1.0 }}",
        "{{ () }}{{ 1, }}{{ 1, 2 }}{{ [1,] }}{{ {1: 2, 1.0: 3, true: 4, none: 5}|tojson }}",
        "{% set j = joiner() %}{{ j() }}a{{ j() }}{{ j() }}{{ 2 ** 3 ** 2 }}{{ -2|abs }}",
        "{{ strftime_now('%d %b %Y, %-d %B %y %H:%M:%S %A %a %j %p %I %e %% %Z|%z|%F %c %x') }}",
        "{% if true: %}a{% else: %}b{% endif %}{% for (a, b), c in [((1, 2), 3)] %}{{ a, b, c }}{% endfor %}",
        "{% if false %}{{ x|from_json }}{{ x is nothing }}{% endif %}{{ 1 if true else x|nothing }}",
        "{% set g = [1, 2, 3]|select %}{{ g|first }}{{ 2 in g }}{{ g|list }}{{ g|list }}{{ 'true' if g }}",
        "{{ none|selectattr('a')|list }}{% set f = 'a b'.split %}{{ f() }}{% set range = 3 %}{{ range }}",
        "{% set schema = {'items': {'type': 1} } %}{{ [schema.items.type, schema['items'].type] }}",
        "{% for i in [1] %}{{ x }}{% endfor %}{% set x = 2 %}{{ x }}",
        "{% macro f(n) %}{% for i in range(n) %}{{ f(i) }}{{ n }}{{ loop.last }}{% endfor %}{% endmacro %}"
        "{{ f(3) }}{{ f(*[2]) }}",
        "{% macro f(n) %}{% macro g() %}{{ n }}{% endmacro %}{{ f(n - 1) if n }}{{ g() }}{% endmacro %}"
        "{{ f(2) }}",
        "{% macro f(loop) %}{{ loop.index }}{{ loop['last'] }}{% endmacro %}"
        "{% for i in 'ab' %}{{ f(loop) }}{% endfor %}",
        "é{% for i in 'ab' %}{% generation %}{% set x = i %}é{{ x }}{% endgeneration %}{{ x }}{% endfor %}",
    ]
    failing = [
        "{{ 01 }}",
        "{{ 1 2 }}",
        "{{ (1] }}",
        "{{ 'a }}",
        r"{{ '\x4' }}",
        "{{ x|nothing }}",
        "{% break %}",
        "{{ }}",
    ]
    failing += [
        "{% set 1 = 2 %}",
        "{% set x.y = 1 %}",
        "{{ namespace(_a=1) }}",
        "{{ f(a=1, 2) }}",
        "{% do x %}",
        "{# a",
    ]
    failing += [
        "{% macro f(a) %}{% endmacro %}{{ f(1, a=2) }}",
        "{% macro f(a=1, b) %}{% endmacro %}",
        "{% raw %}a",
    ]
    failing += [
        "{% for i in 'a' %}{% generation %}{% break %}{% endgeneration %}{% endfor %}",
        "{% set a, b = 'abc' %}",
    ]
    tallies = compare(rendered + failing, [{"x": 1}])
    assert [tally.same for tally in tallies] == [1] * len(rendered) + [0] * len(failing)
    assert not any(tally.refusals for tally in tallies)

"""The one-line form: printing, parsing and hashing."""

import ctypes
import re
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import support
from problem_library import (
    LINE_BYTES,
    PLAIN,
    PROBLEM_BYTES,
    ParseError,
    hashed,
    library,
    line_of,
    pairs_of,
    parse,
    printed,
)

# Lines as logs of format 1 hold them. Add to the file, but never change what is there.
STORED = Path(__file__).with_name("problem_format_1.txt").read_text().splitlines()


def problem_part(line):
    return re.search(r"\bm=.*?(?= kernel=| status=|$)", line)[0]


def changed_bytes(pairs):
    before, after = parse(PLAIN).raw, parse(PLAIN | pairs).raw
    return [i for i in range(PROBLEM_BYTES) if before[i] != after[i]]


def problem_from(raw):
    """Any bytes make a problem, if its one bool is 0 or 1."""
    raw = bytearray(raw)
    raw[changed_bytes({"fast_accum": 1})[0]] &= 1
    return ctypes.create_string_buffer(bytes(raw), PROBLEM_BYTES)


def longest_line():
    return printed(problem_from(b"\x81" * PROBLEM_BYTES))


words = st.sampled_from([0, 1, 2, 3, 16, 28, 68, 2**31, 2**32 - 1]) | st.integers(0, 2**32 - 1)
raw_problems = st.lists(words, min_size=128, max_size=128).map(lambda x: struct.pack("128I", *x))


@given(raw_problems)
def test_any_problem_survives_the_round_trip(raw):
    line = printed(problem_from(raw))
    assert printed(parse(line)) == line


@given(st.floats(width=32, allow_nan=False) | st.integers(-(2**31), 2**31 - 1))
def test_scalars_keep_their_value_in_their_own_type(value):
    shown = float(pairs_of(printed(parse(PLAIN | {"alpha": value}))).get("alpha", 1))
    assert (shown if isinstance(value, int) else ctypes.c_float(shown).value) == value


def test_the_longest_line_fits():
    assert "workspace=" in longest_line()
    assert len(longest_line()) < LINE_BYTES - 1


def test_defaults_are_left_out():
    defaults = {"batch": 1, "transa": "N", "alpha": 1, "a_align": 16, "epilogue": "default"}
    assert printed(parse(PLAIN | defaults)) == line_of(PLAIN)


@pytest.mark.parametrize("line", STORED, ids=range(len(STORED)))
def test_stored_lines_mean_what_they_did(line):
    assert pairs_of(printed(parse(line))) == pairs_of(problem_part(line))


def test_every_key_is_stored_and_documented():
    keys = set(pairs_of(longest_line()))
    assert keys == {key for line in STORED for key in pairs_of(problem_part(line))}
    page = (support.ROOT / "docs/log-format.md").read_text()
    general = {re.sub(r"^[abcd]_(?!out|amax)", "X_", key) for key in keys}
    assert general <= set(re.findall(r"`(\w+)`", page))


def test_every_key_has_its_own_member_and_counts_in_the_hash():
    def another_value(key):
        return 4 if key.endswith("_align") else 1 if key == "fast_accum" else 99

    variants = [{key: another_value(key)} for key in pairs_of(longest_line())]
    touched = [place for variant in variants for place in changed_bytes(variant)]
    assert len(set(touched)) == len(touched)
    assert len({hashed(PLAIN | variant) for variant in [{}, *variants]}) == len(variants) + 1


def test_hash_tells_scalars_only_as_zero_one_or_other():
    zero, one, two, half = (hashed(PLAIN | {"beta": beta}) for beta in (0, 1, 2, 0.5))
    assert len({zero, one, two}) == 3
    assert two == half


def test_hash_and_line_see_only_the_alignment_of_an_address():
    moved = parse(PLAIN)
    moved[changed_bytes({"a_align": 4})[0]] = 0x30
    assert library().problem_hash(moved) == hashed(PLAIN)
    assert printed(moved) == line_of(PLAIN)


def test_neighbouring_shapes_do_not_collide():
    shapes = [{"m": m, "n": n, "k": k} for m in range(20) for n in range(20) for k in range(20)]
    assert len({hashed(PLAIN | shape) for shape in shapes}) == len(shapes)


@given(st.permutations(list(PLAIN.items())), st.sampled_from([" ", "\t", "   "]))
def test_order_and_spacing_do_not_matter(items, space):
    line = line_of(dict(items)).replace(" ", space) + "\r\n"
    assert parse(line).raw == parse(PLAIN).raw


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ("batch=", "'batch=' has no value"),
        ("batch=2x", "'batch=2x' is not a whole number"),
        ("batch=9223372036854775808", "'batch=9223372036854775808' is out of range"),
        ("sm_count_target=4294967296", "'sm_count_target=4294967296' is out of range"),
        ("fast_accum=2", "'fast_accum=2' is out of range"),
        ("alpha=0,5", "'alpha=0,5' is not a number"),
        ("bias=fp16", "'bias=fp16' is not a name that this key takes"),
        ("a_align=3", "'a_align=3' is not 0, 1, 2, 4, 8 or 16"),
        ("m=3", "'m=3' repeats a key"),
        ("bacth=3", "'bacth=3' has an unknown key"),
        ("hello", "'hello' is not key=value"),
        ('reason="cut off\\', "'reason' has no closing quote"),
        ("x" * 500 + "=1", f"'{'x' * 40}' has an unknown key"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_pair_is_named_with_its_cause(pair, cause):
    with pytest.raises(ParseError) as error:
        parse(f"{line_of(PLAIN)} {pair}")
    assert str(error.value) == cause


@pytest.mark.parametrize("key", PLAIN)
def test_missing_key_is_named(key):
    with pytest.raises(ParseError, match=f"^{key} is missing$"):
        parse({other: value for other, value in PLAIN.items() if other != key})


junk = st.binary(max_size=8) | st.text(' "\\=-09.e', max_size=8).map(str.encode)


@given(st.sampled_from(STORED), st.integers(0, 600), st.integers(0, 12), junk)
def test_damaged_line_is_refused_with_a_cause_or_is_a_problem(line, start, length, insert):
    start %= len(line)
    try:
        problem = parse(line[:start].encode() + insert + line[start + length :].encode())
    except ParseError as error:
        assert re.fullmatch(r"'.*' [a-z].+|\w+ is missing", str(error), re.DOTALL)
    else:
        assert printed(parse(printed(problem))) == printed(problem)

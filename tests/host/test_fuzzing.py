"""Seeded damage to lines, options and variables, under ASan and UBSan."""

import random
import re
import subprocess

import pytest

import ab_machine
import front
import sanitized
import support

LINES = (front.HERE / "problem_format_1.txt").read_bytes().splitlines()
NUMBERS = [str(sign * (2**bits + step)).encode()
           for bits in (0, 1, 5, 7, 16, 24, 30, 31, 32, 47, 48, 62, 63, 64)
           for step in (-1, 0, 1) for sign in (1, 1, -1)]  # fmt: skip
SCRAPS = [*map(bytes, zip(b' ="\\%,-+\t\r\xff')), b"%n%s", b"tcshim: ", b"call=", b"A/B", b"nan"]


def damage(rng, text):
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(text))
        piece = rng.choice([*SCRAPS, b"", rng.choice(NUMBERS), text[rng.randint(0, start) : start]])
        times = rng.choice([1] * 15 + [700])
        text = text[:start] + (piece * times)[:5000] + text[start + rng.choice([0, 1, 9]) :]
    return text


def with_other_values(rng, line):
    """Still well formed, so that it gets past the parser to validation and the planner."""
    pairs = dict(pair.split(b"=") for pair in line.split() if pair.count(b"=") == 1)
    for key in rng.sample(sorted(pairs), 3):
        others = re.findall(rb"\b%s=(\S+)" % key, b" ".join(LINES))
        pairs[key] = rng.choice(NUMBERS if pairs[key].isdigit() and b"align" not in key else others)
    return b" ".join(b"=".join(pair) for pair in pairs.items())


def test_lines_through_the_parser_validation_and_the_planner():
    rng = random.Random(1)
    lines = [
        change(rng, rng.choice(LINES))
        for change in [damage] * 10_000 + [with_other_values] * 20_000
    ]
    parts = "problem", "plan", "launches", "instruction", "kernel_table", "rules_table"
    sources = [front.HERE / "line_reader.c", *ab_machine.sources(*parts)]
    reader = support.compile_c("line_reader", sources, sanitized.flags(sanitized.ADDRESS))
    done = subprocess.run([reader], input=b"\n".join(lines), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    read, parsed, planned = map(int, re.findall(rb"\d+", done.stdout))
    assert len(lines) == read > parsed > planned > 1000


def test_lines_through_replay():
    rng = random.Random(2)
    starts = b"tcshim: path=shim call=cublasGemmEx ", b"tcshim: A/B 3 agree call=cublasLtMatmul "
    lines = [damage(rng, rng.choice(starts) + rng.choice(LINES)) for _ in range(3000)]
    done = sanitized.command("replay", "--cublas=missing", "-", stdin=b"\n".join(lines))
    assert done.returncode == 2, done.stderr[-2000:]
    assert len(re.findall(rb"^tcshim: -:\d+: ", done.stderr, re.MULTILINE)) > 1000


@pytest.mark.parametrize(
    "words",
    [
        [b"run", b"--mode=fast", b"--log", b"call", b"--ab"],
        [b"replay", b"--timeout=5", b"--cublas", b"missing", LINES[0]],
        [b"doctor", b"--timeout", b"5", b"--cublas=missing"],
    ],
    ids=lambda words: words[0].decode(),
)
def test_options(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(3)
    for _ in range(60):
        place = rng.randrange(1, len(words))
        damaged = [*words[:place], damage(rng, words[place]), *words[place + 1 :]]
        done = sanitized.command(*damaged)
        assert done.returncode in (1, 2, 3, 126, 127), done.stderr
        assert done.stdout + done.stderr
        assert b"runtime error" not in done.stderr


def test_variables(tmp_path):
    rng = random.Random(4)
    right = {
        "TCSHIM_MODE": b"auto",
        "TCSHIM_LOG": b"route",
        "TCSHIM_DLSYM": b"1",
        "TCSHIM_SCRATCH_MB": b"64",
        "TCSHIM_RULES": b"-split-k-tail,+int8-gelu",
    }
    warnings = 0
    for _ in range(60):
        variables = {name: damage(rng, value).decode("latin-1") for name, value in right.items()}
        variables[f"TCSHIM_{'X' * rng.randint(0, 400)}"] = "1"
        name = damage(rng, b"%h-%p.log").decode("latin-1")
        outcome = sanitized.run("three_calls", TCSHIM_LOG_FILE=f"{tmp_path}/x{name}", **variables)
        assert support.figures("status", outcome) == [0] * 4
        warnings += outcome.stderr.count("warning=")
    for file in tmp_path.iterdir():
        log = file.read_text(errors="replace")
        assert all(line.startswith("tcshim: ") for line in log.split("\n")[:-1])
        warnings += log.count("warning=")
    assert warnings > 200

"""make install and make uninstall."""

import re
import shutil
from pathlib import Path

import pytest

from installed import FILES, assert_works, files_in, run
from support import BUILD, ROOT, require


def make(*arguments, check=True):
    return run("make", "--assume-old=all", f"BUILD={BUILD}", *arguments, cwd=ROOT, check=check)


@pytest.fixture
def prefix(tmp_path):
    make("install", f"PREFIX={tmp_path}/prefix")
    return tmp_path / "prefix"


def test_an_installation_runs_also_after_it_is_moved(prefix):
    assert files_in(prefix) == FILES
    assert_works(prefix)
    assert_works(prefix.rename(prefix.with_name("moved")))


def test_destdir_stages_and_uninstall_removes_only_our_files(tmp_path):
    stage = tmp_path / "it's a stage; echo"
    make("install", f"DESTDIR={stage}")
    assert files_in(stage) == {f"usr/local/{file}" for file in FILES}
    (stage / "usr/local/lib/libother.so").touch()
    make("uninstall", f"DESTDIR={stage}")
    assert files_in(stage) == {"usr/local/lib/libother.so"}
    assert not list(stage.rglob("*tcshim*"))


def test_an_upgrade_leaves_open_files_alone(prefix):
    library = prefix / "lib/libtcshim.so"
    library.write_bytes(b"the old release")
    with library.open("rb") as in_use:
        make("install", f"PREFIX={prefix}")
        assert in_use.read() == b"the old release"
    assert library.read_bytes() == (BUILD / "libtcshim.so").read_bytes()
    assert files_in(prefix) == FILES


def test_uninstall_keeps_a_library_that_every_program_preloads(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    preloads = tmp_path / "etc/ld.so.preload"
    preloads.parent.mkdir()
    shutil.copy(ROOT / "ld.so.preload.example", preloads)
    done = make("uninstall", f"DESTDIR={tmp_path}", check=False)
    assert done.returncode != 0
    assert f"Take libtcshim.so out of {preloads} first" in done.stderr
    assert files_in(tmp_path / "usr/local") == FILES

    preloads.write_text("# /usr/local/lib/libtcshim.so\n")
    make("uninstall", f"DESTDIR={tmp_path}")
    assert not files_in(tmp_path / "usr/local")


@pytest.mark.parametrize("goal", ["install", "uninstall"])
@pytest.mark.parametrize("bad", ["", "relative", "~/.local"])
def test_a_prefix_must_be_absolute(tmp_path, goal, bad):
    done = make(goal, f"DESTDIR={tmp_path}/", f"PREFIX={bad}", check=False)
    assert done.returncode != 0
    assert "PREFIX must be an absolute path" in done.stderr
    assert not files_in(tmp_path)


def test_pkg_config_leads_to_the_header_and_the_library(prefix):
    require(shutil.which("pkg-config"), "needs pkg-config")

    def ask(option):
        folder = prefix / "lib/pkgconfig"
        return run("pkg-config", option, "tcshim", PKG_CONFIG_PATH=folder).stdout.strip()

    assert run(prefix / "bin/tcshim", "--version").stdout == f"tcshim {ask('--modversion')}\n"
    assert Path(ask("--variable=preload")).samefile(prefix / "lib/libtcshim.so")
    macros = run("cc", ask("--cflags"), "-include", "tcshim.h", "-E", "-dM", "-xc", "/dev/null")
    assert "#define TCSHIM_R_1U 63" in macros.stdout


def test_the_man_page_has_every_option_and_variable(prefix):
    require(shutil.which("mandoc"), "needs mandoc")
    page = run("mandoc", "-Wwarning", "-Tascii", prefix / "share/man/man1/tcshim.1")
    text = re.sub(".\b", "", page.stdout)
    usages = [run(prefix / "bin/tcshim", name, "--help") for name in ("run", "replay", "doctor")]
    options = {option for usage in usages for option in re.findall(r"--\w+", usage.stdout)}
    assert options | {"--help", "--version"} == set(re.findall(r"--\w+", text))

    documented = set(re.findall(r"\| `(TCSHIM_\w+)`", (ROOT / "docs/settings.md").read_text()))
    assert documented - {"TCSHIM_AB_RESULTS"} == set(re.findall(r"TCSHIM_\w+", text))

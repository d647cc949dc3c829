"""`sideeffect scan`, as a project's CI uses it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scan_projects import write

from sideeffect.analysis.scan import scanner

pytestmark = pytest.mark.usefixtures("in_a_project")

ROOT = Path(__file__).parents[2]
PUSH = "def push(xs):\n    xs.append(1)\n"
MARKED = "import sideeffect\n@sideeffect.pure\n"


def write_shop():
    write("shop/__init__.py", "from .config import Config\n")
    write("shop/config.py", "class Config:\n    def add(self, p):\n        self.paths.append(p)\n")
    write("shop/app.py", "from . import Config\n\ndef load(config: Config):\n    config.add('a')\n")


def test_text_gives_the_target_and_the_chain_across_modules(scan):
    write_shop()
    assert scan("shop/app.py") == (
        0,
        "shop/app.py:3: load: effects\n"
        "    shop/config.py:3: call config.paths (append)\n"
        "        in Config.add, called at line 4\n"
        "1 function in 1 file: 0 pure, 1 effects, 0 unknown\n",
        "",
    )


def test_json(scan):
    write("a.py", PUSH + "def run(job):\n    job()\n")
    report = json.loads(scan("--format=json")[1])
    push, run = report["functions"]
    assert report["version"] == 1
    assert push.items() >= {"file": "a.py", "qualname": "push", "line": 1}.items()
    assert [(e["kind"], e["target"], e["line"]) for e in push["effects"]] == [("call", "xs", 2)]
    assert (run["verdict"], run["unknowns"][0]["call"]) == ("unknown", "job()")


def test_sarif_points_at_the_call_and_escapes_names(scan):
    write("é b.py", MARKED + "def f(rows):\n    push(rows[0])\n" + PUSH)
    write("broken.py", "def (")
    status, out, _ = scan("--format=sarif", "--check")
    (run,) = json.loads(out)["runs"]
    (result,) = run["results"]
    assert (status, result["ruleId"], result["level"]) == (1, "not-pure", "error")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "not-pure"
    assert result["message"]["text"] == r"f: call rows\[0\] (append)"
    region = {"startLine": 4, "startColumn": 5, "endLine": 4, "endColumn": 18}
    place = {"artifactLocation": {"uri": "%C3%A9%20b.py"}, "region": region}
    assert result["locations"][0]["physicalLocation"] == place
    assert len(result["stacks"][0]["frames"]) == 2
    assert len(run["invocations"][0]["toolExecutionNotifications"]) == 1


@pytest.mark.parametrize(
    "mark",
    [
        MARKED,
        "import sideeffect as se\n@se.pure\n",
        "from sideeffect import pure as clean\n@clean\n",
        "from sideeffect import *\n@pure\n",
        "from compat import pure\n@pure\n",
        "from compat import *\n@pure\n",
        "import compat\n@compat.pure\n",
        "try: from sideeffect import pure\nexcept ImportError: pure = lambda f: f\n@pure\n",
    ],
)
@pytest.mark.parametrize(("body", "status"), [("len(xs)", 0), ("xs.pop()", 1), ("xs.run()", 1)])
def test_check(scan, mark, body, status):
    write("compat.py", "from sideeffect import pure\n" + PUSH)
    write("a.py", f"{mark}def f(xs):\n    return {body}\n")
    assert scan("--check")[0] == status
    assert scan()[0] == 0


def test_check_does_not_pass_by_skipping_a_marked_file(scan):
    write("a.py", MARKED + "def f(:\n")
    assert scan("--check")[0] == 1


def test_a_baseline_fails_only_on_what_is_new(scan):
    write("a.py", PUSH)
    assert scan("--update-baseline")[0] == 0
    option = "--baseline=sideeffect-baseline.json"
    write("a.py", "\n\n" + PUSH)
    assert scan(option)[0] == 0
    write("a.py", PUSH + "    print(xs)\n")
    status, out, _ = scan(option)
    assert (status, "output sys.stdout" in out, "call xs" in out) == (1, True, False)
    write("a.py", PUSH + "    xs.run()\n")
    assert scan(option)[0] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not valid JSON"), ('{"version": 2}', "has version 2"), ("[]", "is not a baseline")],
)
def test_a_bad_baseline_is_named_and_kept(scan, text, cause):
    write("base.json", text)
    status, _, error = scan("--baseline=base.json", "--update-baseline")
    assert (status, cause in error, Path("base.json").read_text()) == (2, True, text)


def test_settings_apply_from_a_subfolder(scan, monkeypatch):
    settings = '[tool.sideeffect]\r\npaths = ["src"]\r\nexclude = ["src/made"]\r\ncheck = true\r\n'
    write("pyproject.toml", settings.encode("utf-8-sig"))
    for name in ("src/a.py", "src/made/b.py", "other/c.py"):
        write(name, MARKED + PUSH)
    monkeypatch.chdir("other")
    status, out, _ = scan()
    assert (status, re.findall(r"\w\.py", out)) == (1, ["a.py"])
    assert scan("--no-check")[0] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("exlude = []", "did you mean 'exclude'?"),
        ('jobs = "2"', "jobs must be a whole number above 0"),
        ("check = ", "is not valid TOML"),
        ('paths = ["gone"]', "no such file or folder: gone"),
        ('baseline = "gone.json"', "make it with --update-baseline"),
    ],
)
def test_bad_settings_are_named(scan, line, cause):
    write("pyproject.toml", f"[tool.sideeffect]\n{line}\n")
    status, out, error = scan()
    assert (status, out, cause in error) == (2, "", True)


@pytest.mark.parametrize(
    "source",
    [
        "#\ndef größe(é):\n    é.pop()\n".encode("utf-8-sig"),
        "# coding: latin-1\ndef größe(é):\n    é.pop()\n".encode("latin-1"),
        "#\r\ndef größe(é):\r\n\té.pop()".encode(),
        "#\rdef größe(é):\r\té.pop()\r".encode(),
    ],
)
def test_files_are_read_as_cpython_reads_them(scan, source):
    write("数据/ü.py", source)
    assert scan()[1].startswith("数据/ü.py:2: größe: effects\n    line 3: call é (pop)\n")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"def f(:\n", "bad.py:1: skipped: SyntaxError"),
        (b"x = '\xe9'\n", "utf-8"),
        (b"x = 1\0\n", "null bytes"),
        ("x = 1\n".encode("utf-16"), "UTF-16"),
        (b"x = " + b"(" * 500 + b")" * 500, "too many nested parentheses"),
        (b"x = " + b"-" * 100_000 + b"x", "nests more deeply"),
        (b"#" * 4_000_001, "over the limit of 4,000,000"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_a_bad_file_is_named_and_the_scan_goes_on(scan, source, cause):
    write("bad.py", source)
    write("good.py", PUSH)
    status, out, error = scan()
    assert (status, "push: effects" in out, "1 skipped" in out) == (0, True, True)
    assert error.startswith("bad.py")
    assert cause.lower() in error.lower()


def test_deep_and_long_code_is_never_pure(verdicts):
    chain = "".join(f"def f{n}(xs):\n    f{n + 1}(xs)\n" for n in range(400))
    write("chain.py", chain + "def f400(xs):\n    xs.pop()\n")
    write(
        "aliases.py",
        "a0 = []\n"
        + "".join(f"a{n + 1} = a{n}\n" for n in range(3000))
        + "def f():\n    a3000.pop()\n",
    )
    classes = "".join(f"class C{n + 1}(C{n}): pass\n" for n in range(600))
    write(
        "classes.py",
        "class C0:\n    def f(self): print()\n" + classes + "def g():\n    C600().f()\n",
    )
    found = verdicts()
    assert found["chain.py:f0"] == "effects"
    assert "pure" not in found.values()


def test_nothing_is_executed(verdicts):
    write("json.py", "open('ran', 'w')\n")
    write("pkg/__init__.py", "open('ran', 'w')\n")
    write("pkg/a.py", "import json\ndef f(x: \"open('ran', 'w')\" = open('ran', 'w')):\n    pass\n")
    assert verdicts() == {"pkg/a.py:f": "pure"}
    assert not os.path.exists("ran")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("is_repository", [True, False])
def test_environments_and_ignored_files_are_left_out(verdicts, is_repository):
    if is_repository:
        subprocess.run(["git", "init", "--quiet"], check=True)
    write(".gitignore", "build/\n*_pb2.py\n")
    write("any-name/pyvenv.cfg", "")
    for name in ("a.py", "a_pb2.py", "build/b.py", "any-name/c.py", "old/d.py"):
        write(name, PUSH)
    assert list(verdicts("--exclude=old")) == ["a.py:push"]
    assert list(verdicts("build/b.py")) == ["build/b.py:push"]


def test_control_characters_in_a_name_stay_text(scan):
    write("a\x1b[2J.py", PUSH)
    assert scan()[1].startswith("a\\x1b[2J.py:1:")


def command(*arguments, **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"}
    return subprocess.run([sys.executable, "-m", *arguments], env=environment, **options)


def test_several_processes_give_the_same_report():
    write_shop()
    for number in range(2 * scanner.FILES_PER_JOB):
        write(f"m{number}.py", "from shop.app import load\ndef f(c):\n    load(c.config)\n")
    one, two = (command("sideeffect", "scan", f"-j{n}", capture_output=True) for n in (1, 2))
    assert one.stdout.count(b"call c.config.paths") == 2 * scanner.FILES_PER_JOB
    assert (two.stdout, two.stderr) == (one.stdout, b"")


def test_workers_that_take_over_from_each_other_give_the_same_entries(monkeypatch):
    write_shop()
    write("user.py", "from shop.app import load\ndef f(c):\n    load(c.config)\n")
    whole = scanner.scan(["."])
    monkeypatch.setattr(scanner, "BYTES_PER_SHIFT", 1)
    assert len(whole.entries) > 2
    assert scanner.scan(["."]) == whole


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_is_shown_on_a_terminal():
    write("a.py", PUSH)
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as stderr:
        done = command("sideeffect", "scan", stdout=subprocess.PIPE, stderr=stderr)
        stderr.write(b"end\n")
        stderr.flush()
        shown = b""
        while b"end" not in shown:
            shown += terminal.read(65536)
    assert b"Analysing" in shown
    assert done.stdout.startswith(b"a.py:1: push")


def test_the_pre_commit_hook_runs_the_check():
    entry = re.search(r"entry: (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())[1]
    write("a.py", MARKED + PUSH)
    done = command(*shlex.split(entry), capture_output=True)
    assert (done.returncode, b"but marked pure" in done.stdout) == (1, True)


def test_one_process_has_the_last_word_on_a_baseline(scan, monkeypatch):
    def in_several(paths, exclusions, jobs, *rest, real=scanner.scan):
        """Pretends that several processes list one more effect of an unknown function."""
        write("a.py", "def f(x):\n    x.run()\n" + "    x.seen = 1\n" * (jobs > 1))
        return real(paths, exclusions, 1, *rest)._replace(jobs=jobs)

    monkeypatch.setattr(scanner, "scan", in_several)
    assert scan("--update-baseline", "-j2")[0] == 0
    assert "seen" not in Path("sideeffect-baseline.json").read_text()
    assert scan("--baseline=sideeffect-baseline.json", "-j2")[0] == 0

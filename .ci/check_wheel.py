"""Build the sdist and a wheel from it, check what they hold, and use both far from the checkout.

Usage: python .ci/check_wheel.py NEW_FOLDER
"""

import subprocess
import sys
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INSTALLED_AS = {
    "sideeffect": "sideeffect",
    "graph": "sideeffect/graph",
    "codegen": "sideeffect/codegen",
}
LINKS = {"sideeffect/graph", "sideeffect/codegen"}
SDIST_TESTS = ["tests/test_layout.py", "tests/cli", "tests/tracer/test_tracer_interrupts.py"]
"""They depend on where our files are, and the sdist has no links."""
USER_GRAPH = "EDGES = [1]\n\n\ndef connect(edges, node):\n    edges.append(node)\n"


def run(*command, cwd=ROOT):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def tracked(*folders):
    return set(run("git", "ls-files", *folders).splitlines()) - LINKS


def check_sdist(sdist, folder):
    """Unpack it, and give its root."""
    folder.mkdir()
    run("tar", "-xf", sdist, cwd=folder)
    [root] = folder.iterdir()
    if lacking := sorted(name for name in tracked() - {".gitignore"} if not (root / name).exists()):
        sys.exit(f"the sdist lacks {lacking}: add them to MANIFEST.in")
    return root


def check_contents(wheel):
    expected = {"_sideeffect_pytest.py"}
    for name in tracked(*INSTALLED_AS):
        top, rest = name.split("/", 1)
        expected.add(f"{INSTALLED_AS[top]}/{rest}")
    with zipfile.ZipFile(wheel) as archive:
        found = {name for name in archive.namelist() if ".dist-info/" not in name}
    if found != expected:
        sys.exit(f"the wheel lacks {sorted(expected - found)}, and adds {sorted(found - expected)}")


def check_use(scripts, folder):
    """The user has modules of their own that are named like our top-level folders."""
    folder.mkdir()
    (folder / "graph.py").write_text(USER_GRAPH)
    (folder / "codegen.py").write_text("raise SystemExit('the wrong codegen was imported')\n")
    for command in [scripts / "sideeffect"], [scripts / "python", "-m", "sideeffect"]:
        output = run(*command, "trace", "graph.py", "connect(EDGES, 7)", "--restore", cwd=folder)
        if "append(7)" not in output:
            sys.exit(f"the trace does not show the append:\n{output}")


def main(folder):
    venv.create(folder / "venv", with_pip=True)
    scripts = folder / "venv" / "bin"
    run(scripts / "pip", "install", "build")
    run(scripts / "pyproject-build", "--outdir", folder / "dist")
    [wheel] = (folder / "dist").glob("*.whl")
    check_contents(wheel)
    run(scripts / "pip", "install", wheel)
    check_use(scripts, folder / "user")
    [sdist] = (folder / "dist").glob("*.tar.gz")
    root = check_sdist(sdist, folder / "sdist")
    run(scripts / "pip", "install", f"{wheel}[test]")
    run(scripts / "python", "-m", "pytest", *SDIST_TESTS, cwd=root)
    print(f"{sdist.name} and {wheel.name} are complete and work")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

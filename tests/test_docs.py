"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import runpy
import shlex
import shutil
import warnings
from pathlib import Path

import pytest

import followup as fu
from followup.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if any("data/" in code for _, code in blocks(page)):
        (tmp_path / "data").symlink_to(request.getfixturevalue("shared") / "data")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            with warnings.catch_warnings(action="ignore", category=fu.FollowupWarning):
                exec(compile(code, page.name, "exec"), namespace)
            continue
        for command, shown in re.findall(
            r"^\$ (followup .*)\n((?:(?!\$ ).*\n)*)", code.replace("\\\n", " "), re.MULTILINE
        ):
            capsys.readouterr()
            status = main(shlex.split(command, comments=True)[1:])
            printed = capsys.readouterr()
            assert status == 0, f"{command}\n{printed.err}"
            for line in shown.splitlines():
                assert line == "..." or line.split() in [real.split() for real in printed.out.splitlines()], command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if page.name not in readme] == []


@pytest.mark.parametrize("page", ["reference.md", "commands.md"])
def test_the_reference_is_current(page):
    written = runpy.run_path(ROOT / "docs" / "make_reference.py")["PAGES"][page]()
    assert (ROOT / "docs" / page).read_text(encoding="utf-8") == written, "run: python docs/make_reference.py"

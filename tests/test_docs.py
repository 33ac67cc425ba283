import inspect
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, name(page), "exec"), variables)
    assert "calo" in variables


def test_links_lead_to_files():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert [(name(page), to) for page, to in links if not (page.parent / to).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [
        name(page) for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme
    ] == []


def test_the_reference_has_every_public_name_and_command():
    import calo_core as calo
    from calo_core.cli import app

    python, commands = (
        (ROOT / "docs" / n).read_text("utf-8") for n in ("python.md", "commands.md")
    )
    assert [public for public in calo.__all__ if f"`{public}" not in python] == []
    names = [command.callback.__name__.replace("_", "-") for command in app.registered_commands]
    assert [command for command in names if f"calo {command}" not in commands] == []


def test_the_readme_says_what_the_first_start_needs_before_its_picture():
    top = " ".join((ROOT / "README.md").read_text("utf-8").partition("![")[0].split())
    needs = ("several GB", "Intel Macs", "macOS 13", "Windows on ARM")
    assert [need for need in needs if need not in top] == []


def test_public_functions_document_their_parameters():
    import calo_core as calo

    functions = {public: getattr(calo, public) for public in calo.__all__}
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    for line in re.findall(r"(?m)^from calo_core\S* import [\w, ]+$", manual):
        exec(line, {}, functions)
    missing = [
        f"{public}({parameter})"
        for public, function in functions.items()
        if inspect.isfunction(function)
        for parameter in inspect.signature(function).parameters
        if not re.search(rf"(?m)^ +{parameter} ?:", function.__doc__ or "")
    ]
    assert missing == []

import re
import shlex
from dataclasses import fields

import pytest

from stmstore import Store
from stmstore.cli import stmstore
from stmstore.settings import Settings

from helpers import POSTS, ROOT, cli, json_lines, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", page(path), re.DOTALL)


@pytest.mark.parametrize(
    "path", [path for path in PAGES if blocks(path, "python")], ids=lambda path: path.name
)
def test_the_python_runs(path, tmp_path):
    assert python("-c", "\n".join(blocks(path, "python")), cwd=tmp_path).stderr == ""


def test_the_readmes_commands_run(tmp_path):
    (tmp_path / "posts.jsonl").write_text(json_lines(POSTS[:4000]), encoding="utf-8")
    commands = [
        line
        for block in blocks("README.md", "sh")
        for line in block.splitlines()
        if line.startswith("stmstore ")
    ]
    assert len(commands) >= 4
    for command in commands:
        assert cli(*shlex.split(command, comments=True)[1:], cwd=tmp_path).stdout


def test_the_views_are_as_documented(store):
    documented = dict(
        re.findall(r"^\| `(\w+)` \| `([\w, ]+)` \|", page("docs/sql.md"), re.MULTILINE)
    )
    views = {
        name for (name,) in store.sql("SELECT name FROM sqlite_master WHERE type = 'view'")
    } - {"faded_interest"}
    assert documented == {
        view: ", ".join(store.sql(f"SELECT * FROM {view}").columns) for view in views
    }


def test_every_verb_setting_and_method_is_documented():
    python_page, settings_table = page("docs/python.md").split("## Settings")
    first_cells = "".join(re.findall(r"^\| [^|]+", settings_table, re.MULTILINE))
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in first_cells] == []

    methods = [name for name, member in vars(Store).items() if callable(member) and name[0] != "_"]
    assert [name for name in methods if not re.search(rf"[`.]{name}[(`]", python_page)] == []
    verbs = stmstore.commands
    assert [verb for verb in verbs if not re.search(rf"`{verb}[ `]", page("docs/cli.md"))] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", page(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "path", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page(path)):
        target = path.parent / file if file else path
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_paths_that_contributors_are_given_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", page("CONTRIBUTING.md")):
        assert (ROOT / name).exists() or (ROOT / "stmstore" / name).exists(), name

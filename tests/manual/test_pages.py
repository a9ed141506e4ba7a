"""The manual against the product: its links, commands, examples, variables and counts."""

import re
from urllib.parse import unquote, urlsplit

import pytest
import typer

from moorage.interfaces.cli import entry
from moorage.sdk.registry import ACTIONS, KINDS
from moorage.service.configuration.loading import Configuration
from support.manual import PAGES, ROOT, commands_in

PLUG_INS_ACTIONS = {"silence-alerts", "take-backup"}
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)


def target_of(page, link):
    return (page.path.parent / unquote(urlsplit(link).path or page.path.name)).resolve()


@each_page
def test_links_lead_to_files_and_headings(page):
    def is_good(link):
        target, anchor = target_of(page, link), urlsplit(link).fragment
        if not (anchor and target.exists()):
            return target.exists()
        return anchor in PAGES[target.relative_to(ROOT).as_posix()].anchors()

    assert [link for link in page.links() if not (urlsplit(link).scheme or is_good(link))] == []


def test_each_page_is_in_the_readme_or_in_the_index_of_its_folder():
    indexes = [page for page in PAGES.values() if page.path.name == "README.md"]
    listed = {target_of(page, link) for page in indexes for link in page.links()}
    manual = [page for page in PAGES.values() if page.name.startswith("docs/")]

    assert [page.name for page in manual if page.path not in listed] == []


def command_named(words):
    """The command that the first words name, and the words that are left for it."""
    command = typer.main.get_command(entry._app)
    while hasattr(command, "list_commands") and words and words[0][0].islower():
        assert words[0] in command.list_commands(None), f"no such command: {words}"
        command, words = command.get_command(None, words[0]), words[1:]
    return command, words


@each_page
def test_commands_in_blocks_parse(page):
    for words in (words for line in page.lines() for words in commands_in(line)):
        # A variable, or `docker compose exec`, may come first. To Helm it is a name.
        if "moorage" in words[:-1] and words[0] not in ("helm", "kubectl"):
            typed = words[words.index("moorage") + 1 :]
            if PLUG_INS_ACTIONS.isdisjoint(typed):
                command, rest = command_named(typed)
                command.make_context(" ".join(typed), rest)


@each_page
def test_commands_in_the_text_exist_with_their_flags(page):
    for span in page.inline("code_inline"):
        program, *typed = span.content.partition(" -- ")[0].split()
        if program == "moorage" and PLUG_INS_ACTIONS.isdisjoint(typed):
            command, rest = command_named(typed)
            offered = {flag for each in command.params for flag in each.opts + each.secondary_opts}

            assert set(re.findall(r"--[a-z-]+", " ".join(rest))) <= offered | {"--help"}, typed


def test_the_variables_that_the_manual_names_are_read():
    packages = [path.parent for path in ROOT.glob("*/__init__.py")]
    source = "".join(path.read_text() for each in packages for path in each.rglob("*.py"))
    source += (ROOT / "docker-compose.yml").read_text()
    source += (ROOT / "deploy/compose/settings.list").read_text()
    pattern = r"\b(?:MOORAGE|FLOWER)_[A-Z_]*[A-Z]\b"
    named = {name for page in PAGES.values() for name in re.findall(pattern, page.text)}
    users_own = {name for name in named if "SECRET" in name}

    assert named - users_own - set(re.findall(pattern, source)) == set()


def test_the_readme_counts_the_kinds_and_actions():
    kinds, actions = (len(list(filter(each.is_built_in, each))) for each in (KINDS, ACTIONS))
    text = PAGES["README.md"].text

    assert set(re.findall(r"(\d+) (?:resource )?kinds", text)) == {str(kinds)}
    assert set(re.findall(r"(\d+) (?:day-two )?actions", text)) == {str(actions)}


def test_every_action_has_a_how_to():
    index = PAGES["docs/how-to/README.md"].text
    assert [name for name in filter(ACTIONS.is_built_in, ACTIONS) if f"`{name}`" not in index] == []


def test_every_section_of_the_configuration_is_listed():
    page = PAGES["docs/configuration.md"].text
    assert [name for name in Configuration.model_fields if f"| `{name}` |" not in page] == []

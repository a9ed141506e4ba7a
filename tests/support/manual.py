"""The manual's pages, and the commands and examples in them."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass
class Page:
    name: str

    def __str__(self):
        return self.name

    @property
    def path(self):
        return ROOT / self.name

    @cached_property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    def inline(self, *types):
        inside = (child for token in self.tokens for child in token.children or ())
        return [each for each in inside if each.type in types]

    def blocks(self, *languages):
        return [t.content for t in self.tokens if t.type == "fence" and t.info in languages]

    def links(self):
        found = self.inline("link_open", "image")
        return [each.attrGet("href") or each.attrGet("src") for each in found]

    def anchors(self):
        """As GitHub makes them."""
        after = zip(self.tokens, self.tokens[1:], strict=False)
        titles = [title.content for token, title in after if token.type == "heading_open"]
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    def lines(self):
        """The lines of its shell blocks, with those that continue each other joined."""
        typed = re.findall(r"^\$ (.*)", "".join(self.blocks("console")), re.MULTILINE)
        script = re.sub(r"\\\n|(?<=\|)\n", " ", "".join(self.blocks("sh")))
        return [*typed, *filter(str.strip, script.splitlines())]


def commands_in(line):
    """The words of each command in a line of shell, without its redirections."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word in ("|", "&&", ";", "(", ")"):
            commands.append([])
        elif word in (">", "<"):
            next(lexer)
            if commands[-1][-1] == "2":
                commands[-1].pop()
        else:
            commands[-1].append(word)
    return [words for words in commands if words]


PAGES = {
    name: Page(name)
    for pattern in ("*.md", "docs/**/*.md", "examples/**/*.md", "deploy/**/*.md")
    for name in sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern))
}

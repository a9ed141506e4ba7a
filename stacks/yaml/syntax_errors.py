"""Turns a parser's complaint into the mistake behind it and its fix, never quoting the line."""

import re

import yaml

from .composer import TOO_DEEP

_HCL = re.compile(
    r"""^(?:(?:resource|data|module|variable|provider|output)(?:[ ]+"[^"\n]+")+[ ]*\{
    | (?:terraform|locals)[ ]*\{ | [\w-]+[ ]*=[ ]*\S)""",
    re.MULTILINE | re.VERBOSE,
)
_BY_LINE = [
    (r" *(- +)?\t", "A tab is used for indentation, which YAML forbids. Indent with spaces."),
    (r" *[\xa0\u2000-\u200b\u3000]", "This line is indented with a no-break space. Retype it."),
    (r"[^:#]*:\xa0", "A no-break space follows the colon. Retype it as a plain space."),
    (r"(<{7}|={7}|>{7})", "This is a marker of a merge conflict. Finish the merge."),
    (r"```", "This is a Markdown code fence. Remove the line."),
    (r"\s*//", "A comment starts with # in YAML, and JSON has none."),
    (r"\s*[\w-]+\s*=", "This is HCL's `name = value`. Write `name: value`."),
]
_BY_PROBLEM = {
    "mapping values are not allowed": "Check the indentation, and quote a text that holds ': '.",
    "cannot start any token": "Quote a text that starts with @, % or a backtick.",
    "escape": "Use single quotes around a text with backslashes.",
    "end of stream": "Close the quote or bracket.",
    "expected ':'": "Write `name: value`, with a space after the colon.",
    "expected ','": "Look for a missing comma or bracket.",
}


def other_language(text: str) -> tuple[int, str] | None:
    """The line and message, if a text that is no YAML map turns out to be HCL."""
    match = _HCL.search(text)
    if not match:
        return None
    message = "This looks like Terraform's HCL or NAME=value lines, not YAML or JSON. "
    if match.group().endswith("{"):
        message += "Convert it: terraform show -json | moorage import -"
    else:
        message += "Write `name: value` for each `name = value`."
    return text.count("\n", 0, match.start()) + 1, message


def explain_yaml_error(error: Exception, text: str) -> tuple[int, str]:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        bad = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, bad.start() if bad else 0) + 1
        return line, "This line holds a control character. Remove it, or check the file's type."
    lines = text.split("\n")
    mark, problem = error.problem_mark, error.problem or ""
    number = min(mark.line, len(lines) - 1)
    if "nesting depth" in problem:
        return number + 1, TOO_DEEP
    opened = min(error.context_mark.line, number) if error.context_mark else number
    if lines[number][max(mark.column - 1, 0) : mark.column + 1] == "${":
        return number + 1, (
            'Inside [ ] or { }, a reference needs quotes, as in ["${main.id}"]. '
            "Quote it, or write one item per line."
        )
    if hcl := other_language(text):
        return hcl
    for suspect in (number, max(number - 1, 0), opened):
        for pattern, message in _BY_LINE:
            if re.match(pattern, lines[suspect]):
                return suspect + 1, message
    fix = next((fix for sign, fix in _BY_PROBLEM.items() if sign in problem), None)
    if "end of stream" in problem or "expected ':'" in problem:
        number = opened
    within = f" in what starts on line {opened + 1}" if opened != number else ""
    # The parser that is written in Python goes on to quote what it found.
    problem = re.split(r", but | character '| alias '", problem)[0]
    return number + 1, f"Not valid YAML: {problem}{within}. {fix or 'Check the indentation.'}"

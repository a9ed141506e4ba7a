"""A person without a browser: they keep cookies, and send the forms that they see."""

from html.parser import HTMLParser

import httpx

from support.api import ENVIRONMENT


class Page(HTMLParser):
    """`text` is that of <main>. `forms` has each POST form's address and fields, by its button."""

    def __init__(self, answer):
        super().__init__()
        self.answer, self.status, self.html = answer, answer.status_code, answer.text
        self.path = answer.url.path
        self.forms, self.links, self.tags = {}, {}, set()
        self._words, self._form, self._label, self._href = None, None, "", None
        self.feed(answer.text)
        self.text = " ".join("".join(self._words or ()).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        if tag == "main":
            self._words = []
        elif tag == "form" and attributes.get("method") == "post":
            self._form = (attributes["action"], {})
        elif tag == "input" and self._form:
            if attributes.get("type") != "checkbox":
                self._form[1][attributes["name"]] = attributes.get("value", "")
            elif "checked" in attributes:
                self._form[1][attributes["name"]] = "on"
        elif tag in ("a", "button"):
            self._label, self._href = "", attributes.get("href")

    def handle_endtag(self, tag):
        if tag == "button" and self._form:
            self.forms[self._label.strip()], self._form = self._form, None
        elif tag == "a":
            self.links[" ".join(self._label.split())] = self._href
        if tag in ("td", "dt", "dd", "div", "h1", "h2"):
            self.handle_data(" ")

    def handle_data(self, data):
        self._label += data
        if self._words is not None:
            self._words.append(data)


class Person(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(
            base_url=url, timeout=120, trust_env=False, follow_redirects=True, **options
        )

    def sign_in(self, name):
        token = ENVIRONMENT[f"{name.upper()}_TOKEN"]
        assert self.press(self.open("/"), "Sign in with the token", token=token).status == 200
        return self

    def open(self, path, headers=None, **query):
        return Page(self.get(self.base_url.join(path), params=query or None, headers=headers))

    def run(self, run_id, **options):
        return self.open(f"/console/runs/{run_id}", **options)

    def press(self, page, button, headers=None, **fields):
        address, given = page.forms[button]
        return Page(self.post(self.base_url.join(address), data=given | fields, headers=headers))

    @property
    def is_signed_in(self):
        return "Signed in as" in self.open("/console/logins").text

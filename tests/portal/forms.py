"""Filling in a page's form as a browser would, hidden fields and all."""

from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open = {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.values[given["name"]] = given.get("value", "on" if "checked" in given else "")
        elif tag in ("select", "textarea"):
            self.open = (tag, given["name"])
        elif tag == "option" and ("selected" in given or self.open[1] not in self.values):
            self.values[self.open[1]] = given["value"]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        if self.open and tag == self.open[0]:
            self.open = None


def shown(response):
    fields = _Fields()
    fields.feed(response.text)
    return fields.values


def fill(client, url, tab=None, **typed):
    """Post the form at `url` with these changes. False unticks a box; `tab` is a page loaded earlier."""
    values = {**shown(tab or client.get(url)), **typed}
    return client.post(url, {name: value for name, value in values.items() if value is not False})


def fill_and_confirm(client, url, **typed):
    return fill(client, url, tab=fill(client, url, **typed))

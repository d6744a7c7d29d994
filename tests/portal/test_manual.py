import re
from urllib.parse import unquote, urldefrag, urljoin

from portal.manual import pages


def test_every_link_in_the_manual_leads_somewhere_in_it():
    broken = []
    for path in (path for path in pages.files() if path.endswith(".md")):
        for link in re.findall(r'(?:href|src)="(?!https?:)([^"]+)"', pages.page(path).html):
            target, anchor = urldefrag(urljoin(path, link))
            if target not in pages.files() or (
                anchor and f'id="{unquote(anchor)}"' not in pages.page(target).html
            ):
                broken.append((path, link))
    assert broken == []


def test_help_serves_the_manual_and_nothing_else(cytotech, client_for):
    client = client_for(cytotech)
    assert "Your first case" in client.get("/help/", follow=True).text
    assert client.get("/help/docs/review.png")["Content-Type"] == "image/png"
    for path in ("pyproject.toml", "docs/../run", "docs/"):
        assert client.get(f"/help/{path}").status_code == 404

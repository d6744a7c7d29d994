"""A browser or a camera, as a scratch site sees it."""

from typing import Any

import requests
from django.conf import settings
from django.test import Client
from django.utils.crypto import get_random_string

from portal.accounts.models import User

SECONDS_TO_ANSWER = 180


def session_of(user: User) -> str:
    """Call it in the scratch lab. It spares the half second that checking a password takes."""
    client = Client()
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    return client.cookies[settings.SESSION_COOKIE_NAME].value


class Visitor:
    def __init__(self, url: str, *, session: str = "", token: str = "") -> None:
        self.url, self.http = url, requests.Session()
        self.waits: list[float] = []
        self.http.trust_env = False  # no proxy
        # A browser tries again when the server has just closed an idle connection. This never tries twice.
        self.http.headers["Connection"] = "close"
        if token:
            self.http.headers["Authorization"] = f"Bearer {token}"
        else:
            self.http.headers["X-CSRFToken"] = secret = get_random_string(32)
            self.http.headers["Cookie"] = f"sessionid={session}; csrftoken={secret}"

    def ask(self, method: str, path: str, **options: Any) -> requests.Response:
        """Anything but a success is raised as an error, even a redirect to the login page."""
        answer = self.http.request(
            method, self.url + path, timeout=SECONDS_TO_ANSWER, allow_redirects=False, **options
        )
        self.waits.append(answer.elapsed.total_seconds())
        if answer.status_code >= 300:
            words = f"{method} {path} answered {answer.status_code}: {answer.text[:200]}"
            raise requests.HTTPError(words, response=answer)
        return answer

    def api(self, method: str, path: str, **body: Any) -> Any:
        return self.ask(method, f"/api/v1/{path}", json=body or None).json()

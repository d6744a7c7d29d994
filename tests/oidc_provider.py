"""A real OpenID Connect provider on loopback: Django OAuth Toolkit, as a site of one file.

`python oidc_provider.py FOLDER PORT REDIRECT_URI...` serves it. It requires PKCE, the client's secret and a
registered redirect address. Its people and their claims are read from FOLDER/people.json at each login.
"""

import json
import sys
from pathlib import Path

CLIENT_ID, CLIENT_SECRET = "cytodesk", "a-secret-of-the-tests"
LOGIN_PAGE = (
    '<form method="post"><label>Hospital username <input name="who"></label><button>Sign in</button></form>'
)


def serve(folder, port, redirect_uris):
    import django
    from django.conf import settings
    from jwcrypto.jwk import JWK

    settings.configure(
        SECRET_KEY="not a secret",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        SESSION_COOKIE_NAME="hospital",  # Cookies ignore the port.
        CSRF_COOKIE_NAME="hospital_csrf",
        LOGIN_URL="/sign-in/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "provider.sqlite3"}},
        MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "oauth2_provider"]),
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": JWK.generate(kty="RSA", size=2048).export_to_pem(True, None).decode(),
            "PKCE_REQUIRED": True,
            "SCOPES": {"openid": "", "profile": ""},
            "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
        },
    )
    django.setup()

    from django.contrib.auth import login
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse, HttpResponseRedirect
    from django.urls import include, path
    from oauth2_provider.models import Application
    from oauth2_provider.oauth2_validators import OAuth2Validator

    def person(request):
        return json.loads((folder / "people.json").read_text())[request.user.username]

    class Validator(OAuth2Validator):
        oidc_claim_scope = None

        def get_additional_claims(self, request):
            return {"sub": request.user.username, **person(request)["claims"]}

        def get_id_token_dictionary(self, token, token_handler, request):
            claims, expires = super().get_id_token_dictionary(token, token_handler, request)
            return claims | person(request)["in_the_id_token"], expires

    def sign_in(request):
        if request.method == "GET":
            return HttpResponse(LOGIN_PAGE)
        login(request, User.objects.get_or_create(username=request.POST["who"])[0])
        return HttpResponseRedirect(request.GET["next"])

    globals()["Validator"] = Validator
    globals()["urlpatterns"] = [path("o/", include("oauth2_provider.urls")), path("sign-in/", sign_in)]
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        redirect_uris=" ".join(redirect_uris),
        skip_authorization=True,
    )
    run("127.0.0.1", port, get_wsgi_application(), threading=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])

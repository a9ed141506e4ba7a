"""Django OAuth Toolkit as an OpenID provider. It shares no code with Authlib, and demands PKCE.

As a script, this is the Django site around it: `/login` signs anyone in, with any claims.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

CLIENT_ID, CLIENT_SECRET = "moorage", "the-secret-of-moorage"


@contextmanager
def running_provider(folder):
    """Gives its address, which is also its issuer."""
    command = [sys.executable, "-P", __file__, str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, "the provider did not start"
            yield url
        finally:
            process.kill()


def _configure(folder, url):
    import django
    from cryptography.hazmat.primitives import serialization as how
    from cryptography.hazmat.primitives.asymmetric import rsa
    from django.conf import settings
    from django.core.management import call_command

    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(how.Encoding.PEM, how.PrivateFormat.PKCS8, how.NoEncryption())
    apps = ["auth", "contenttypes", "sessions"]
    settings.configure(
        SECRET_KEY="for-a-test",
        ALLOWED_HOSTS=["localhost"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=[*(f"django.contrib.{each}" for each in apps), "oauth2_provider"],
        # The tables are made from the models, which is far quicker.
        MIGRATION_MODULES=dict.fromkeys([*apps, "oauth2_provider"]),
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/db"}},
        LOGIN_URL="/login",
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_ISS_ENDPOINT": url,
            "OIDC_RSA_PRIVATE_KEY": pem.decode(),
            "PKCE_REQUIRED": True,
            "SCOPES": dict.fromkeys(("openid", "profile", "email"), ""),
            "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
        },
    )
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)


def _site():
    """Its validator and its routes."""
    from urllib.parse import parse_qs, urlsplit

    from django.contrib import auth
    from django.http import HttpResponse, HttpResponseRedirect
    from django.urls import include, path
    from oauth2_provider.models import Application
    from oauth2_provider.oauth2_validators import OAuth2Validator

    claims = {}

    class Validator(OAuth2Validator):
        oidc_claim_scope = None

        def get_additional_claims(self, request):
            own = claims[request.user.username]
            return {"sub": request.user.username, **own.get("everywhere", {})}

        def get_userinfo_claims(self, request):
            more = claims[request.user.username].get("userinfo", {})
            return super().get_userinfo_claims(request) | more

    def login(request):
        if request.method == "GET":
            return HttpResponse(
                '<link rel="icon" href="data:,"><form method="post"><input name="subject">'
                '<input name="claims"><button>Log in</button></form>'
            )
        subject, then = request.POST["subject"], request.GET["next"]
        claims[subject] = json.loads(request.POST["claims"])
        auth.login(request, auth.get_user_model().objects.get_or_create(username=subject)[0])
        # Each test's API has a port of its own.
        Application.objects.update(redirect_uris=parse_qs(urlsplit(then).query)["redirect_uri"][0])
        return HttpResponseRedirect(then)

    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        hash_client_secret=False,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        skip_authorization=True,
    )
    return Validator, [path("login", login), path("", include("oauth2_provider.urls"))]


if __name__ == "__main__":
    from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
    from django.core.wsgi import get_wsgi_application

    os.environ["OAUTHLIB_INSECURE_TRANSPORT"] = "1"  # it has no certificate
    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    address = f"http://localhost:{server.server_port}"
    _configure(sys.argv[1], address)
    Validator, urlpatterns = _site()
    server.set_app(get_wsgi_application())
    print(address, flush=True)
    server.serve_forever()

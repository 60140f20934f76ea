"""A real Django admin with ROWS users. It deletes every session at each `lapses_at` request.

With `--steps`, its login is that of `django_steps`. With `--paged`, it lists ROWS_A_PAGE users at a time.
"""

import argparse
import itertools
import sys
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

ROWS = 40
PASSWORD = "correct horse"
CODE = "73920481"
ROWS_A_PAGE = 7
urlpatterns = []


class _Server(ThreadingMixIn, WSGIServer):
    request_queue_size = 128


class _Quiet(WSGIRequestHandler):
    def log_message(self, *args):
        pass


def serve(database, lapses_at, has_steps, is_paged):
    from django.conf import settings
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application

    processors = ["template.context_processors.request", "contrib.auth.context_processors.auth"]
    settings.configure(
        SECRET_KEY="only for this test",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        INSTALLED_APPS=[f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions", "messages")],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": [f"django.{each}" for each in processors]},
            }
        ],
    )
    django = get_wsgi_application()
    from django.contrib import admin
    from django.contrib.auth.models import User
    from django.contrib.sessions.models import Session
    from django.urls import path

    if has_steps:
        from tests.auth import django_steps

        urlpatterns.extend(django_steps.urlpatterns)
    if is_paged:
        admin.site._registry[User].list_per_page = ROWS_A_PAGE
    urlpatterns.append(path("admin/", admin.site.urls))
    call_command("migrate", verbosity=0)
    User.objects.create_superuser("user0", password=PASSWORD)
    User.objects.bulk_create(
        User(
            username=f"user{n}",
            email=f"user{n}@example.invalid" if n % 3 else "",
            first_name=("Zoë", "", "<b>Ann</b> & co", "007")[n % 4],
            last_name=("O'Neil", "王", "")[n % 3],
        )
        for n in range(1, ROWS)
    )
    requests = itertools.count()

    def application(environ, start_response):
        if next(requests) in lapses_at:
            Session.objects.all().delete()
        return django(environ, start_response)

    server = make_server("127.0.0.1", 0, application, _Server, _Quiet)
    print(f"Serving at http://127.0.0.1:{server.server_port}/", file=sys.stderr, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("database")
    parser.add_argument("lapses_at", type=int, nargs="*")
    parser.add_argument("--steps", action="store_true")
    parser.add_argument("--paged", action="store_true")
    arguments = parser.parse_args()
    serve(arguments.database, arguments.lapses_at, arguments.steps, arguments.paged)

"""Puts the routes together."""

from functools import cache

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.keys import Role
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.web import admin_api, admin_pages, errors, forms, internal_api, pages, public_api
from pdtbf.catalog.web.api_document import add_refusals
from pdtbf.catalog.web.envelope import Envelope
from pdtbf.catalog.web.rendering import compile_templates
from pdtbf.catalog.web.service import Service


def create_app(settings: Settings, database: Database, keys: dict[Role, str]) -> FastAPI:
    # FastAPI's pages for the OpenAPI document load their scripts from other people's servers. Ours is /api.
    app = FastAPI(title=settings.site.name, version="1", docs_url=None, redoc_url=None)
    app.state.service = Service(settings, database, keys)
    for api in (public_api, admin_api, internal_api):
        app.include_router(api.router, prefix="/api/v1")
    for part in (pages, forms, admin_pages):
        app.include_router(part.router)
    app.mount("/static", StaticFiles(packages=[(str(__package__), "static")]))
    for error in errors.HANDLED:
        app.add_exception_handler(error, errors.answer)
    app.add_middleware(Envelope)
    # FastAPI's way to amend its document. It is still made only when it is first asked for.
    described = app.openapi
    app.openapi = cache(lambda: add_refusals(described()))  # type: ignore[method-assign]
    compile_templates()
    return app

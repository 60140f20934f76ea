"""Drawing pages in headless Chromium, which has no network: the crawl's own engine answers its requests.

Only `browser`, `tab`, `tab_cookies` and `actions` run on the browser's thread, and only they import Playwright.
"""

import os
import re
import shutil

from pdtbf.base.errors import ConfigError, KeyPath, UsageError, require
from pdtbf.config.schema import Action, Config
from pdtbf.parse.css_marks import STRING
from pdtbf.parse.steps import compile_selector

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC_APPS = ("Chromium", "Google Chrome")
_CONTAINS = re.compile(rf"{STRING}|:contains\(\s*({STRING}|[^()]*?)\s*\)")


def find_chromium() -> str:
    if chosen := os.environ.get("PDTBF_CHROMIUM"):
        if path := shutil.which(chosen):
            return path
        raise UsageError(f"PDTBF_CHROMIUM is {chosen!r}, which is no program. Set it to Chromium's path, or unset it.")
    folders = ("/Applications", os.path.expanduser("~/Applications"))
    apps = (f"{folder}/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS for folder in folders)
    for name in (*_NAMES, *apps):
        if path := shutil.which(name):
            return path
    raise UsageError(
        "`render` needs Chromium or Chrome: install one (on Debian, apt install chromium), "
        "or set PDTBF_CHROMIUM to its path."
    )


def check_browser(config: Config) -> None:
    """For a machine that will fetch."""
    if any(task.render for task in config.tasks):
        require("playwright", "browser", "`render`")
        find_chromium()


def check_selectors(config: Config) -> None:
    """And that each action is one that can be done."""
    for index, task in enumerate(config.tasks):
        key = ("tasks", index, "render")
        if not isinstance(task.render, bool) and task.render.wait_for is not None:
            _check_selector(task.render.wait_for, (*key, "wait_for"))
        for number, action in enumerate(task.actions):
            _check_action(action, (*key, "actions", number))


def for_browser(css: str) -> str:
    """As Playwright spells it, so that a selector of a rule also serves here."""
    return "css=" + _CONTAINS.sub(
        lambda found: found[0] if found[1] is None else f":has-text({_quoted(found[1])})", css
    )


def _quoted(text: str) -> str:
    return text if text.startswith(("'", '"')) else f'"{text}"'


def _check_action(action: Action, key: KeyPath) -> None:
    verbs = [verb for verb in ("click", "scroll", "fill", "wait_for") if getattr(action, verb) is not None]
    if not verbs:
        raise ConfigError("say what to do, with click, scroll, fill or wait_for", key)
    if len(verbs) > 1:
        raise ConfigError(f"an action does one thing; make {' and '.join(verbs)} separate entries of the list", key)
    if action.repeat is not None and action.click is None:
        hint = "; the number after scroll says how often to scroll" if action.scroll else ""
        raise ConfigError(f"only click takes repeat{hint}", (*key, "repeat"))
    if action.with_ is not None and action.fill is None:
        raise ConfigError("only fill takes with", (*key, "with"))
    if action.with_ is None and action.fill is not None:
        raise ConfigError("say what to type, as in {fill: input.search, with: tea}", key)
    if action.scroll is None:
        _check_selector(getattr(action, verbs[0]), (*key, verbs[0]))


def _check_selector(css: str, key: KeyPath) -> None:
    compile_selector("css", css, key)
    if "::" in re.sub(STRING, "", css):
        raise ConfigError("select an element here, without ::text or ::attr()", key)

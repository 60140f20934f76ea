"""A shop for members only, whose sessions run out."""

import io
import secrets
import threading
from urllib.parse import parse_qsl

from PIL import Image

from tests.sites import Answer, redirect, tree

PASSWORD = "pä ss&word"


def captcha_image():
    data = io.BytesIO()
    Image.new("RGB", (6, 3), "red").save(data, "PNG")
    return data.getvalue()


class Members:
    """`lifetimes` are how many pages each session lasts; later ones last for ever."""

    def __init__(self, size, lifetimes=(), turn_away="form", captcha=False):
        self.pages = tree(size)
        self.pages["/0"] += "<a href=/login>in</a><a href=/account/logout>out</a>"
        self.logins = 0
        self._lifetimes = list(lifetimes)
        self._turn_away = turn_away
        self._captcha = captcha
        self._tokens = set()
        self._left = {}
        self._lock = threading.Lock()

    def __call__(self, hit):
        cookies = dict(part.split("=") for part in (hit.headers["Cookie"] or "").split("; ") if part)
        with self._lock:
            if hit.path == "/robots.txt":
                return "User-agent: *\nDisallow: /login"
            if hit.path == "/captcha.png":
                return Answer(captcha_image(), headers={"Content-Type": "image/png"})
            if hit.path.startswith("/login"):
                return self._form()
            if hit.path == "/session":
                return self._log_in(dict(parse_qsl(hit.body.decode())), cookies)
            if hit.path == "/account/logout":
                self._left.clear()
            if self._left.get(cookies.get("sid"), 0) > 0 and hit.path != "/admin":
                self._left[cookies["sid"]] -= 1
                return self.pages.get(hit.path, "<h1>Welcome</h1>")
            return {"form": self._form(), "redirect": redirect("/login?next=x"), "status": Answer(status=401)}[
                self._turn_away
            ]

    def _form(self):
        self._tokens.add(token := secrets.token_hex(4))
        puzzle = "<img src=/captcha.png><input name=code>" if self._captcha else ""
        form = f"""<meta charset=utf-8><h1>Log in</h1><form action=/search><input name=q></form>
            <form id=login method=post action=/session><input type=hidden name=csrf value={token}>
            <input name=user><input type=password name=password>{puzzle}<button name=go value=1>Go</button></form>"""
        return Answer(form, headers={"Set-Cookie": f"csrf={token}; Path=/"})

    def _log_in(self, sent, cookies):
        wanted = {"csrf": cookies.get("csrf"), "user": "ann", "password": PASSWORD, "go": "1"}
        if sent != wanted | ({"code": "red"} if self._captcha else {}) or sent["csrf"] not in self._tokens:
            return self._form()
        self.logins += 1
        self._left[sid := secrets.token_hex(4)] = self._lifetimes.pop(0) if self._lifetimes else 10**9
        return redirect("/welcome", 303, Set_Cookie=f"sid={sid}; Path=/")

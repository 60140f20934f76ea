"""Logging in through a site's form, once for the whole crawl. It blocks, so the master gives it a thread."""

import time
import urllib.request
from dataclasses import dataclass

from msgspec.structs import replace

from pdtbf.auth import is_secret_field
from pdtbf.auth.forms import Form, Puzzle
from pdtbf.auth.proof import Proof, Standing
from pdtbf.auth.requests import Setback, Shown, open_page, place
from pdtbf.auth.solvers import Solver
from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.base.secrets import Secrets
from pdtbf.base.urls import host_of, normalize
from pdtbf.config.schema import Login, LoginStep
from pdtbf.fetch.blocking import BlockingClient
from pdtbf.fetch.login_page import TYPED_INPUTS, offers_logout, paint
from pdtbf.fetch.login_urls import address_of
from pdtbf.fetch.matches import Expiry
from pdtbf.protocol.work import Portrait

_CAPTCHA_TRIES = 3
_RETRIES_FOR_A_RESTART = 6
_LONGEST_WAIT_S = 3600


@dataclass(frozen=True, slots=True)
class LoginResult:
    portrait: Portrait | None
    # Why the login may not have worked, though the site did not refuse it.
    doubt: str | None = None


def log_in(client: BlockingClient, solver: Solver, *, again: bool, known: Portrait | None = None) -> LoginResult:
    """Leaves the session in the client's jar. `again`: there was a session, which may turn out to be alive."""
    login, retries = client.config.login, client.config.fetch.retries
    assert login is not None
    attempt, pause_s = _Attempt(client, login, solver), 0.5
    try:
        # A site that worked before may be restarting, and the whole crawl is at stake.
        for left in range(retries + _RETRIES_FOR_A_RESTART * (again and retries > 0), -1, -1):
            try:
                return attempt.fill_in(again, known)
            except Setback as setback:
                cause = setback
            if left:
                wait_s, pause_s = min(max(pause_s, cause.retry_after_s), _LONGEST_WAIT_S), min(2 * pause_s, 30)
                if wait_s > 2:
                    say(attempt.hide(f"Cannot log in yet: {cause}. Trying again in {wait_s:.0f} s."), level="warning")
                time.sleep(wait_s)
        raise PdtbfError(f"Cannot log in: {cause}. Check login.url and that the site is up, then run again.")
    except PdtbfError as error:
        raise PdtbfError(attempt.hide(str(error))) from None


class _Refused(Exception):
    def __init__(self, finding: str, sent: "_Sent") -> None:
        super().__init__(finding)
        self.sent = sent


@dataclass(frozen=True, slots=True)
class _Sent:
    """A form that has been sent, and the page that it led to."""

    index: int
    step: LoginStep
    form: Form
    has_puzzle: bool
    proof: Proof
    landing: Shown

    @property
    def unknown(self) -> list[str]:
        return [name for name in self.step.fields if name not in self.form.names()]

    @property
    def names(self) -> str:
        if unknown := ", ".join(self.unknown):
            return f"The form has no field named {unknown}. Its fields are {self.form.describe()}."
        return f"The form's fields are {self.form.describe()}."


class _Attempt:
    def __init__(self, client: BlockingClient, login: Login, solver: Solver) -> None:
        self._client = client
        self._login = login
        self._steps = login.forms
        self._solver = solver
        self._url = normalize(login.url) or login.url
        self._secrets = {pair for step in self._steps for pair in step.fields.items() if is_secret_field(pair[0])}

    def hide(self, text: str) -> str:
        """A site may repeat a password in the URL that it redirects to."""
        return Secrets(sorted(self._secrets)).hide(text)

    def fill_in(self, again: bool, known: Portrait | None) -> LoginResult:
        for _ in range(_CAPTCHA_TRIES):
            try:
                return self._go_through(again, known)
            except _Refused as refused:
                finding, sent = str(refused), refused.sent
            if not sent.has_puzzle:
                break
        raise PdtbfError(
            f"The site refused the login ({finding}). {sent.names} "
            f"Check the names and values in {self._key(sent.index)}.fields"
            f"{', and the CAPTCHA' if sent.has_puzzle else ''}"
            f"{', and login.logged_in' if self._login.logged_in else ''}, then run the same command again."
        )

    def _go_through(self, again: bool, known: Portrait | None) -> LoginResult:
        shown = open_page(self._client, self._url)
        # A site that remembers the user may begin further on.
        found = self._next_form(shown, 0) if again else self._next_form(shown, 0, 1)
        if again and shown.reply.status < 300 and (found is None or (len(self._steps) > 1 and self._is_member(shown))):
            return LoginResult(known or self._look_as_guest())
        if found is None:
            raise self._no_form(shown, 0)
        portraits = [known, *known.later] if known is not None and found[0] else []
        while found is not None:
            sent = self._send(shown, *found, portraits)
            shown = sent.landing
            found = self._form_after(sent)
        verdict, finding = sent.proof.judge(shown)
        # A name that the form lacks may be one that its script adds, unless the password's field went empty.
        is_misnamed = sent.unknown and set(sent.form.names("password")) - {"", *sent.step.fields}
        if (
            self._login.steps
            and verdict is not Standing.OUT
            and sent.proof.was_turned_away
            and not self._is_member(shown)
        ):
            raise PdtbfError(
                f"Cannot log in: the last step ended at {place(shown.url)}, and the site still asks for a login. "
                f"{Form.describe_all(shown.page)} If one is the next step, add it to login.steps."
            )
        if verdict is Standing.IN:
            return LoginResult(sent.proof.portrait)
        if verdict is Standing.UNSURE and not is_misnamed:
            doubt = f"{finding}. {sent.names}" if sent.unknown else f"{finding}."
            return LoginResult(sent.proof.portrait, self.hide(doubt))
        raise _Refused(finding, sent)

    def _send(self, shown: Shown, index: int, form: Form, portraits: list[Portrait]) -> _Sent:
        """Adds the form's page to `portraits`."""
        client, step = self._client, self._steps[index]
        secret_names = {*form.names("password"), *(step.fields.keys() - form.names())}
        self._secrets.update(pair for pair in step.fields.items() if pair[0] in secret_names)
        puzzle = form.puzzle(self._login.captcha, step.fields)
        answer = {puzzle.field: self._solver(*_image_of(puzzle, client))} if puzzle else {}
        action, options = form.submission(step.fields | answer)
        if action is None or (shown.url.startswith("https:") and action.startswith("http:")):
            raise PdtbfError(
                f"Cannot log in: the form at {place(shown.url)} would not be sent safely. Use auth.cookies_file."
            )
        portrait = self._portrait(shown, form, step)
        if all(each.fields != portrait.fields for each in portraits):
            portraits.append(portrait)
        proof = Proof(client, replace(portraits[0], later=tuple(portraits[1:])))
        return _Sent(index, step, form, puzzle is not None, proof, open_page(client, action, options))

    def _form_after(self, sent: _Sent) -> tuple[int, Form] | None:
        """None once the site asks for no more. It may leave steps out, as for a device that it remembers."""
        landing, index = sent.landing, sent.index + 1
        if index == len(self._steps):
            return None
        finding = f"it ended at {place(landing.url)} with status {landing.reply.status}"
        found = self._next_form(landing, index)
        is_member = self._is_member(landing)
        # A form that the site has refused comes back as it was. The next one may repeat its fields, but has others too.
        repeated = Form.for_step(landing.page, sent.step)
        is_back = repeated is not None and repeated.names() == sent.form.names() and not is_member
        if found is None and (is_back or landing.reply.status >= 400):
            raise _Refused(finding, sent)
        if found is not None and is_back and sent.step.fields and found[1].names() == sent.form.names():
            raise _Refused(finding, sent)
        if found is None and not is_member:
            raise self._no_form(landing, index)
        return found

    def _next_form(self, shown: Shown, start: int, stop: int | None = None) -> tuple[int, Form] | None:
        """The first of these steps whose form is on the page."""
        for index, step in list(enumerate(self._steps))[start:stop]:
            if len(self._steps) == 1:
                form = Form.find(shown.page, step.form)
            else:
                # A step that names nothing would take any button for its own.
                is_known = index == start or step.form or step.fields
                form = Form.for_step(shown.page, step) if is_known else None
            if form is not None:
                return index, form
        return None

    def _is_member(self, shown: Shown) -> bool:
        if self._login.logged_in is not None:
            return Expiry(self._client.config).shows_member(shown.page)
        return offers_logout(shown.page)

    def _no_form(self, shown: Shown, index: int) -> PdtbfError:
        step, key, forms = self._steps[index], self._key(index), ""
        wanted, remedy = step.form or "form with a password field", f"login.url and {key}.form"
        if len(self._steps) > 1:
            wanted = step.form or f"form with {' or '.join(step.fields) or 'only buttons'}"
            remedy, forms = f"{key} and {self._key(index - 1) if index else 'login.url'}", Form.describe_all(shown.page)
        return PdtbfError(
            f"Cannot log in: {place(shown.url)} (status {shown.reply.status}) has no {wanted}. {forms}".rstrip()
            + f" Check {remedy}. If a script draws the form, use auth.cookies_file instead."
        )

    def _key(self, index: int) -> str:
        """Where the config describes a step."""
        number = index - len(self._steps) + len(self._login.steps)
        return "login" if number < 0 else f"login.steps[{number}]"

    def _look_as_guest(self) -> Portrait | None:
        """The session is alive, so the site does not show its form to us."""
        shown = open_page(self._client, self._url, as_guest=True)
        found = self._next_form(shown, 0, 1)
        return None if found is None else self._portrait(shown, found[1], self._steps[0])

    def _portrait(self, shown: Shown, form: Form, step: LoginStep) -> Portrait:
        given = [name for name in form.names(*TYPED_INPUTS) if name in step.fields]
        fields = [name for name in dict.fromkeys([*form.names("password")[:1], *given]) if name]
        return replace(
            paint(shown.page, fields, form.submission({})[0]),
            moved_to=address_of(shown.url) if shown.url != self._url else None,
            domains=(host_of(self._url).removeprefix("www."),),
        )


def _image_of(puzzle: Puzzle, client: BlockingClient) -> tuple[bytes, str]:
    if puzzle.image.startswith("data:"):
        try:
            with urllib.request.build_opener().open(puzzle.image) as inline:
                return inline.read(), inline.headers.get_content_type()
        except ValueError as error:
            raise Setback("the CAPTCHA's inline image is damaged") from error
    reply = open_page(client, puzzle.image).reply
    if reply.status >= 300:
        raise Setback(f"the CAPTCHA's image has status {reply.status}")
    return reply.body, reply.headers.get("content-type", "")

"""The operator's work as it is deployed: PostgreSQL, nginx with TLS, SMTP, Chromium, and a process for each role."""

import contextlib
import os
import re

import pytest
import trustme

from bench import nginx
from pdtbf.catalog.keys import Role
from tests.catalog.mail_servers import SmtpServer
from tests.catalog.review.test_trials import PLAIN_SHOP, unreadable_shop
from tests.catalog.rig import CHALLENGE, KEYS, Catalog, as_json, item
from tests.catalog.shops import Dujiao, dujiao_product
from tests.commands import free_port, served_at, wait_until
from tests.sites import Answer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

PHONE = {"width": 375, "height": 800}
OPERATOR = "you@prices.example"


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def deployed(project, postgres, smtp):
    if nginx.find() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(nginx.MISSING)
    with contextlib.ExitStack() as stack:
        catalog, port = Catalog(project, postgres.new_database(), stack), free_port()
        catalog.url = f"https://127.0.0.1:{port}"
        catalog.configure(
            site={"url": catalog.url, "trusted_proxies": ["127.0.0.1"]},
            mail={"sender": "catalog@prices.example", "operator": OPERATOR, "smtp": smtp.settings},
        )
        api = served_at(project.start("catalog", "serve", "--port", 0, env=KEYS))
        pem = project.folder / "server.pem"
        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        directives = f"""
            ssl_certificate {pem}; ssl_certificate_key {pem};
            location / {{
                proxy_pass {api};
                proxy_set_header Host $http_host;
                proxy_set_header X-Forwarded-For $remote_addr;
                proxy_set_header X-Forwarded-Proto $scheme;
            }}
        """
        stack.enter_context(nginx.serve(project.folder, directives=directives, listen_options="ssl", port=port))
        project.start("catalog", "detector", "--api", api, env={Role.DETECTOR: KEYS[Role.DETECTOR]})
        project.start("catalog", "notifier")
        yield catalog


@pytest.fixture
def tab(deployed, browser):
    with browser.new_context(viewport=PHONE, base_url=deployed.url, ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto("/admin?tab=sources")
        page.get_by_label("Admin key").fill(KEYS[Role.ADMIN])
        page.get_by_role("button", name="Sign in").click()
        page.get_by_label("Search").wait_for()
        assert [(each["secure"], each["httpOnly"]) for each in context.cookies()] == [(True, True)]
        yield page


def card(tab, text):
    return tab.locator(".entry").filter(has_text=text)


def press(within, label):
    """Returns the confirmation, which must be in sight on a page that fits the phone."""
    tab, button = getattr(within, "page", within), within.get_by_role("button", name=label, exact=True)
    with tab.expect_navigation():
        button.click()
    box = tab.locator("#said").bounding_box()
    assert 0 <= box["y"] <= PHONE["height"] - box["height"]
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    return tab.locator("#said").inner_text()


def mail(catalog, smtp, recipient):
    """All that the outbox holds for them, as it arrived."""
    wait_until(lambda: {row.status for row in catalog.rows("notification_outbox")} == {"sent"})
    return [
        (each["Subject"].partition(": ")[2], each.get_content()) for each in smtp.messages if each["To"] == recipient
    ]


def apply(catalog, **sites):
    for name, site in sites.items():
        catalog.apply(site.url("/"), f"owner@{name}.example")
    wait_until(lambda: "submitted" not in catalog.statuses())


def test_shops_are_reviewed_and_one_that_breaks_is_disabled(deployed, smtp, tab, serve):
    feed = serve({"/": as_json({"shop": {"name": "Maple"}, "items": [item("a", price="30", currency="USD")]})})
    closed = Dujiao(dujiao_product("a", "Orbit Max"))
    closed.trouble["/robots.txt"] = Answer("User-agent: *\nDisallow: /api/\n", headers={"Content-Type": "text/plain"})
    sites = {"plain": serve(PLAIN_SHOP), "closed": serve(closed), "broken": unreadable_shop(serve)[1]}
    apply(deployed, maple=feed, **sites)

    tab.goto("/admin")
    assert "Maple is now approved" in press(card(tab, "owner@maple"), "Approve")
    assert "passed its trial" in press(card(tab, "owner@plain"), "Preview")
    assert "21.50 USD" in card(tab, "owner@plain").locator(".preview").inner_text()
    assert "is now approved" in press(card(tab, "owner@plain"), "Approve for a crawl")
    assert "Disallow: /api/" in card(tab, "owner@closed").inner_text()
    card(tab, "owner@closed").get_by_label("owner has agreed").check()
    assert "Its trial found 1 listing" in press(card(tab, "owner@closed"), "Approve for a crawl")
    assert "failed its trial, so it is not approved" in press(card(tab, "owner@broken"), "Approve")

    stale = tab.context.new_page()
    stale.goto("/admin")
    tab.get_by_label("Reason").fill("Let pdtbf in first.")
    assert "is now rejected" in press(tab, "Reject")
    assert "Nothing was done" in press(stale, "Approve")
    assert deployed.statuses() == ["approved", "approved", "approved", "rejected"]
    deployed.command("publish")
    assert (deployed.lowest(), deployed.lowest("orbit-max")) == ("21.50", "128.00")
    assert [subject for subject, _ in mail(deployed, smtp, "owner@maple.example")] == ["Your shop is listed"]
    assert "Let pdtbf in first." in mail(deployed, smtp, "owner@broken.example")[0][1]

    earlier, feed.pages["/"], working = len(mail(deployed, smtp, OPERATOR)), CHALLENGE, feed.pages["/"]
    for _ in range(2):
        deployed.command("publish", status=1)
    [(subject, text)] = mail(deployed, smtp, OPERATOR)[earlier:]
    assert (subject, "Maple" in text) == ("A publish was rolled back", True)
    tab.goto(re.search(r"https://\S+/admin\S*", text)[0])
    tab.get_by_label("Rollback").get_by_role("link", name="Maple").click()
    assert "challenge" in card(tab, "owner@maple").locator(".alert").inner_text()
    assert "Maple is now disabled" in press(tab, "Disable Maple")
    for _ in range(2):
        deployed.command("publish")
    assert [subject for subject, _ in mail(deployed, smtp, OPERATOR)[earlier + 1 :]] == ["Publishing works again"]

    feed.pages["/"] = working
    apply(deployed, again=feed)
    tab.goto("/admin")
    assert "rolled back" not in tab.locator("main").inner_text()
    assert "Application 1, for the same site, is disabled" in card(tab, "owner@again").inner_text()


def test_offers_are_found_hidden_and_corrected(deployed, smtp, tab):
    pens = [item(str(n), f"Inkwell Pro no. {n}", f"{n}") for n in range(1, 71)]
    deployed.feed("fox", *pens, item("doubted", "Gift card", "0.50", description="For Inkwell Pro"))
    deployed.publish()

    tab.goto("/admin?tab=offers")
    assert "The next publish shows it" in press(tab, "Approve")
    deployed.publish()
    assert deployed.lowest() == "0.50"
    assert "is now in doubt" in press(tab, "Undo")
    assert deployed.lowest() == "1.00"

    tab.get_by_role("link", name="All offers").click()
    tab.get_by_label("Search").fill("fox no.")
    tab.get_by_role("button", name="Search").click()
    tab.get_by_role("link", name="Next").click()
    assert "no. 62” is now hidden" in press(card(tab, "no. 62"), "Hide")
    assert ("page=2" in tab.url, tab.get_by_label("Search").input_value()) == (True, "fox no.")
    assert len(deployed.offers()) == 69

    tab.goto("/report?offer=1")
    tab.locator("[name=message]").fill("It costs 100 at the till.")
    tab.get_by_role("button", name="Send").click()
    assert [subject for subject, _ in wait_until(lambda: smtp.messages and mail(deployed, smtp, OPERATOR))] == [
        "A correction is waiting"
    ]
    tab.goto("/admin?tab=corrections")
    assert "is now hidden" in press(tab, "Hide the offer")
    assert ("is now done" in press(tab, "Done"), deployed.lowest()) == (True, "2.00")
    tab.get_by_role("link", name="Finished").click()
    assert "Inkwell Pro no. 1, 1.00" in card(tab, "at the till").inner_text()

    tab.get_by_role("button", name="Sign out").click()
    tab.get_by_label("Admin key").wait_for()

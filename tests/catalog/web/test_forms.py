"""What visitors can send, and its limits."""

import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.intake import submissions
from pdtbf.catalog.mail.addresses import mail_address
from pdtbf.catalog.web import server
from pdtbf.catalog.web.service import FORMS_AT_ONCE
from tests.catalog.rig import item
from tests.commands import wait_until

GOOD = {"shop_url": "https://shop.example/", "contact": "owner@shop.example"}


def test_an_application_is_stored_once_as_submitted(either):
    for contact in ("owner@SHOP.example", "thief@else.example"):
        assert either.post("/shop-requests", GOOD | {"contact": contact, "note": "a\0b\ud83d"}).status_code in (
            202,
            422,
        )
        either.apply("HTTPS://Shop.example", contact)
    [row] = either.rows("source_intakes")
    assert (row.status, row.submitted_url, row.contact) == ("submitted", *GOOD.values())
    assert ("again by thief@else.example" in row.note, either.count("notification_outbox")) == (True, 0)


def test_a_bad_application_names_its_field_and_keeps_what_was_typed(catalog):
    catalog.configure(allow_private=False)
    for field, value in (("shop_url", "http://shop.example/"), ("contact", "me"), ("note", "x" * 4001)):
        [problem] = catalog.post("/shop-requests", GOOD | {field: value}).json()["detail"]
        page = catalog.http.post("/apply", data=GOOD | {field: value})
        assert (problem["loc"][-1], page.status_code, value in page.text) == (field, 422, True)
    assert catalog.post("/shop-requests", {"shop_url": 5, "contact": "\ud83d"}).status_code == 422
    assert catalog.count("source_intakes") == 0


@pytest.mark.parametrize(
    "text", ["a@b.example\nBcc: c@d.example", "a@b.example, c@d.example", "A <a@b.example>", "a@b", "@b.example", ""]
)
def test_a_contact_is_exactly_one_address(text):
    assert (mail_address(text), mail_address(" A.b+c@Bücher.example ")) == (None, "A.b+c@xn--bcher-kva.example")


def test_a_body_is_limited_with_or_without_a_stated_length(catalog):
    for content in (b"x" * 70_000, iter([b"x" * 35_000] * 2)):
        assert catalog.http.post("/apply", content=content).status_code == 413


@pytest.mark.parametrize(("proxies", "last_status"), [([], 429), (["127.0.0.1"], 202)])
def test_the_forms_share_a_rate_limit_that_only_a_trusted_proxy_can_split(catalog, proxies, last_status):
    catalog.configure(site={"forms_per_hour": 2, "trusted_proxies": proxies})
    assert catalog.post("/reports", {"message": "One"}).status_code == 202
    assert catalog.http.post("/apply", data=GOOD).status_code == 303
    refused = catalog.http.post("/report", data={"message": "Three"})
    assert (refused.status_code, "Three" in refused.text, "Retry-After" in refused.headers) == (429, True, True)
    forwarded = catalog.http.post("/api/v1/shop-requests", json=GOOD, headers={"X-Forwarded-For": "203.0.113.9"})
    assert forwarded.status_code == last_status


def test_one_contact_and_the_whole_queue_are_limited(catalog, monkeypatch):
    for n in range(submissions.MAX_APPLICATIONS_PER_CONTACT_A_DAY):
        catalog.apply(f"https://shop.example/{n}", f"OWNER+{n}@shop.example")
    assert "too often today" in catalog.post("/shop-requests", GOOD).text
    monkeypatch.setattr(submissions, "MAX_WAITING", 10)
    assert "Too many are waiting" in catalog.post("/shop-requests", GOOD | {"contact": "new@shop.example"}).text


def test_corrections_name_only_public_offers_and_a_pile_of_them_is_one_mail(either):
    either.feed("fox", item("a"), item("doubtful", "Inkwell Pro + Orbit Max"))
    either.publish()
    statuses = [either.post("/reports", {"message": "Wrong", "offer_id": n}).status_code for n in (1, None, 2, 3)]
    assert (statuses, either.post("/reports", {"message": " "}).status_code) == ([202, 202, 422, 422], 422)
    assert (either.count("reports"), either.count("notification_outbox")) == (2, 1)


def test_another_site_cannot_send_a_form_for_its_visitors(catalog):
    assert catalog.http.post("/apply", data=GOOD, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_forms_that_wait_for_a_publish_leave_room_for_pages(catalog):
    catalog.configure(site={"forms_per_hour": 100})
    catalog.get("/products")
    with ThreadPoolExecutor(45) as pool, catalog.database.writing(Lock.OFFERS):
        sent = [pool.submit(catalog.post, "/reports", {"message": "Wrong"}) for _ in range(45)]
        wait_until(lambda: sum(each.done() for each in sent) == 45 - FORMS_AT_ONCE)
        assert catalog.http.head("/").status_code == 200
    assert Counter(each.result().status_code for each in sent) == {202: FORMS_AT_ONCE, 429: 45 - FORMS_AT_ONCE}


def test_a_connection_that_sends_no_whole_head_is_closed(catalog, monkeypatch):
    monkeypatch.setattr(server, "HEAD_TIMEOUT_S", 0.2)
    with socket.create_connection(("127.0.0.1", catalog.http.base_url.port), timeout=60) as connection:
        connection.sendall(b"GET / HT")
        assert connection.recv(1) == b""

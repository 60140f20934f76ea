"""The admin pages as a signed-in person uses them: only through the forms and buttons that a page has."""

from selectolax.lexbor import LexborHTMLParser

from pdtbf.catalog.keys import Role
from tests.catalog.rig import KEYS


def applied(catalog, site, path="/", **applicant):
    catalog.apply(site.url(path), **applicant)
    catalog.detect()
    return site


def entry(catalog, source_id=1):
    return catalog.get(f"/admin/sources/{source_id}", Role.ADMIN)


def admin_page(catalog, query=""):
    if "pdtbf_admin" not in catalog.http.cookies:
        catalog.http.post("/admin/sign-in", data={"key": KEYS[Role.ADMIN]})
    return AdminPage(catalog, catalog.http.get(f"/admin?{query}"))


def words_of(node):
    return " ".join(node.text().split())


class AdminPage:
    def __init__(self, catalog, reply):
        assert reply.status_code == 200, reply.text
        self._catalog, self.url, self.tree = catalog, reply.url, LexborHTMLParser(reply.text)
        self.text = words_of(self.tree.css_first("main"))
        self.cards = [words_of(each) for each in self.tree.css(".entry")]
        said = self.tree.css_first("#said")
        self.said, self.warns = (words_of(said), said.attributes["role"] == "alert") if said else ("", False)

    def press(self, label, nth=0, **typed):
        button = [each for each in self.tree.css("button") if each.text() == label][nth]
        form = button.parent
        given = [each.attributes for each in form.css("input")]
        assert typed.keys() <= {each["name"] for each in given}
        data = {each["name"]: each["value"] for each in given if each.get("type") == "hidden" or "checked" in each}
        action = button.attributes.get("formaction") or form.attributes["action"]
        return AdminPage(self._catalog, self._catalog.http.post(action, data=data | typed, follow_redirects=True))

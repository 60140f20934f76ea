"""`type: product`: weighs a page's structured data, its scripts' state and what it shows."""

from pdtbf.parse.automatic import Findings
from pdtbf.parse.html_tree import HtmlElement
from pdtbf.parse.page import Page
from pdtbf.parse.product.evidence import Evidence, has_value
from pdtbf.parse.product.fields import FIELDS


def read_product(page: Page) -> Findings:
    return findings_of(evidence) if (evidence := evidence_of_product(page)) else None


def evidence_of_product(page: Page) -> Evidence | None:
    if isinstance(page.root, HtmlElement) and (evidence := Evidence(page, page.root)).is_of_a_product():
        return evidence
    return None


def findings_of(evidence: Evidence) -> Findings:
    firsts = {name: next(filter(has_value, findings(evidence)), None) for name, findings in FIELDS.items()}
    return {name: finding for name, finding in firsts.items() if finding is not None}

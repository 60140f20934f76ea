"""Runs a trial. This contacts the shop, so it is for the detector and the commands, and never for the server."""

import msgspec

from pdtbf.catalog.classifier import Classifier
from pdtbf.catalog.connectors.trial import try_source
from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.review.previews import Preview, TrialClaim, preview_of_error, preview_of_scan
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import Kind


def run_trial(settings: Settings, kind: Kind, url: str, ignore_robots: bool) -> Preview:
    try:
        scan = try_source(settings, kind, url, ignores_robots=ignore_robots)
    except ScanError as error:
        return preview_of_error(error)
    classifier = Classifier(settings)
    return preview_of_scan(scan, [(listing, classifier.classify(listing)) for listing in scan.listings])


def settings_for(claim: TrialClaim, own: Settings) -> Settings:
    """The detector may have no config. Which addresses it may reach stays its own choice, and not the server's."""
    sent = msgspec.convert(claim.settings, Settings)
    return msgspec.structs.replace(own, fetch=sent.fetch, products=sent.products)

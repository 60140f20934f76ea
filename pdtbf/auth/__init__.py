"""Who the crawler is to a site: cookies, credentials and logins."""

import re

from pdtbf.base.secrets import is_credential

_SECOND_FACTOR = re.compile(r"otp|2fa|mfa|answer|(?<![a-z])(?:pin|code)(?![a-z])", re.IGNORECASE)


def is_secret_field(name: str) -> bool:
    """Whether a login form's field of this name proves who the user is, rather than says it."""
    return is_credential(name) or _SECOND_FACTOR.search(name) is not None

"""From a currency as a page writes it to its ISO 4217 code."""

import re

from pdtbf.base.urls import host_of
from pdtbf.parse.number_words import CODES
from pdtbf.parse.page import Page


def _table(text: str) -> dict[str, str]:
    return {sign: entry[:3] for entry in text.split() for sign in entry[4:].split(",")}


# In lower case, and without a last full stop.
_SURE = _table(
    "EUR:€,euro,euros GBP:£,￡ USD:us$,$us,u$s CAD:c$,ca$,cad$,cdn$,$ca AUD:a$,au$,aud$,$au NZD:nz$,nzd$ HKD:hk$ "
    "SGD:s$,sg$ TWD:nt$,ntd MXN:mx$,mxn$ BRL:r$,reais PLN:zł,zl CZK:kč HUF:ft RON:lei BGN:лв UAH:₴,грн RUB:₽,rur "
    "TRY:₺,tl INR:₹,रु "
    'ILS:₪,nis,ש"ח,ש״ח KRW:₩,￦,원 JPY:円 CNY:rmb,yuan THB:฿,บาท,baht VND:₫,đ,vnđ PHP:₱ IDR:rp MYR:rm NGN:₦ KZT:₸,тг '
    "GEL:₾ AZN:₼ AMD:֏ BDT:৳,tk KES:ksh CHF:sfr PEN:s/ ZAR:r HRK:kn AED:د.إ SAR:ر.س KWD:د.ك,kd EGP:ج.م"
)
_PESOS = "MXN:mx CLP:cl ARS:ar COP:com.co UYU:uy"
# Signs that several currencies share, with the country of each.
_SHARED = {
    sign: _table(countries)
    for signs, countries in {
        "$ ＄ dollar dollars": "USD:us,ec CAD:ca AUD:au NZD:nz SGD:sg HKD:hk TWD:tw " + _PESOS,
        "peso pesos": _PESOS,
        "kr": "SEK:se,sv NOK:no,nb,nn DKK:dk,da ISK:is",
        "¥ ￥ 元 yen": "JPY:jp,ja CNY:cn,zh TWD:tw",
        "rs ₨ rupees": "INR:in PKR:pk LKR:lk NPR:np",
        "р руб рублей рубля": "RUB:ru BYN:by",
        "fr": "CHF:ch",
        "din дин": "RSD:rs",
    }.items()
    for sign in signs.split()
}
_ISO_CODES = {
    *CODES.split(),
    *["ALL", "CUP", "FKP", "KPW", "LSL", "SBD", "SHP", "SLE", "SOS", "SSP", "STN", "SZL", "TOP", "VUV", "WST"],
} - {"CFA"}
_DECLARED = re.compile(r"""urrency\w{0,8}\\?["']?\s?[:=]\s?(?:\{"active":)?\\?["']([A-Z]{3})\b""")


def declared_currency(page: Page) -> str | None:
    """The one that the page's scripts and attributes name, if they name only one."""
    return codes.pop() if len(codes := set(_DECLARED.findall(page.text)) & _ISO_CODES) == 1 else None


def currency_of(sign: str, page: Page) -> str | None:
    """A shared sign is settled by the one such currency that the page's source names, or else by its country."""
    written = sign.lower().replace(" ", "").rstrip(".")
    if written in _SURE:
        return _SURE[written]
    if written not in _SHARED:
        code = re.fullmatch(r"([a-z]{3})\W?", written)
        return code[1].upper() if code and code[1].upper() in _ISO_CODES else None
    by_country = _SHARED[written]
    if len(declared := set(_DECLARED.findall(page.text)) & set(by_country.values())) == 1:
        return str(declared.pop())
    language, _, region = page.language().partition("-")
    labels = host_of(page.url).split(".")
    # A language says nothing of which dollar is meant.
    places = (".".join(labels[-2:]), labels[-1], region, language if written[0] in "k¥￥元" else "")
    return next(filter(None, map(by_country.get, places)), None)

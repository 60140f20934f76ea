"""What stands beside a number: currencies, the words and letters that multiply it, and its language's habits."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _powers(words_by_power: dict[int, str]) -> dict[str, int]:
    return {word.replace("_", " "): power for power, words in words_by_power.items() for word in words.split()}


# Without the codes that are also common words, such as ALL and TOP.
CODES = (
    "AED AFN AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTC BTN BWP BYN BZD CAD CDF CHF "
    "CLP CNY COP CRC CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF "
    "IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KRW KWD KYD KZT LAK LBP LKR LRD LYD MAD MDL MGA MKD MMK MNT "
    "MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NIS NOK NPR NTD NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RMB RON RSD "
    "RUB RWF SAR SCR SDG SEK SGD SRD SYP THB TJS TMT TND TRY TTD TWD TZS UAH UGX USD UYU UZS VES VND XAF XCD XOF XPF "
    "YER ZAR ZMW CFA FCFA TL KD BD JD DT DH RM Rp Rs Ft Fr SFr Ksh KSh Tk Bs Gs Dhs"
)
_NAMES = (
    "eur usd gbp chf euros? dollars? pesos? rupees? reais francs? yen yuan baht zł zl kč kr kn lei lekë din "
    'руб(?:л[а-я]+)? р грн лв дин ден тг сом сум đ vnđ ريال ریال درهم دينار جنيه تومان ש["״]ח रु'
)
_SIGNS = "$¢-¥֏؋৲৳૱௹฿៛\u20a0-\u20c1﷼﹩＄￠￡￥￦"
# A script that has no spaces may touch a currency's name.
_SPACED_LETTER = "[A-Za-zÀ-ɏЀ-ӿ؀-ٟ]"
CURRENCY = (
    rf"(?:(?:(?<![A-Za-z])[A-Z]{{1,3}})?[{_SIGNS}](?: ?(?:US|SU|CA|AU|NZ|HK|GB|RU)\b(?![$\d]))?"
    rf"|[円元圓원]|บาท|(?<!{_SPACED_LETTER})"
    rf"(?:(?:{'|'.join(CODES.split())}|(?i:{'|'.join(_NAMES.split())})|[در]\.[إسكبعقتلمأا]|ج\.م)(?!{_SPACED_LETTER})\.?"
    r"|S/\.?|R(?= ?\d+[ ,.]\d|\d\d)))"
)
# The dinars and rials that have 1,000 parts. Tunisia and Libya write a decimal comma.
HAS_THOUSANDTHS = re.compile(r"KWD|KD|BHD|BD|OMR|JOD|JD|د\.[كبأا]|ر\.ع|(?P<comma>TND|DT|LYD|د\.[تل])")

# These multiply wherever they stand, in upper or lower case. Each is given with its power of ten.
MULTIPLIERS = _powers({
    2: "hundred",
    3: "thousand thousands tsd tausend mil mille mila duizend tusen tusind tusinde tuhat tuhatta tys tysiąc "
    "tysiące tysięcy tysiąca tis tisíc tisíca tisíce tisoč tisuća tisuće hilj hiljada hiljade tūkst "
    "tūkstantis tūkstančiai tuh ezer mie mii mijë þús rb ribu nghìn ngàn тыс тысяча тысячи тысяч тис "
    "тисяча тисячі тисяч хил хиляди хиљ илј мың миң χιλ χιλιάδες ათ հզր ألف آلاف الف هزار ہزار אלף हज़ार "
    "हजार হাজার হা હજાર ਹਜ਼ਾਰ ಸಾ వే ஆ พัน",
    4: "หมื่น",
    5: "lakh lakhs lac lacs लाख লাখ লা લાખ ਲੱਖ لاکھ แสน",
    6: "million millions millionen millioner millón millones milhão milhões milione milioni miljoen miljon "
    "miljoner miljoona miljoonaa miljonit milion miliony milionów miliona milionu milionů miliónov "
    "milióna milión milióny milijun milijuna milijon milijonov milioane millió milyon mio mió mln milj "
    "mill jt juta triệu млн миллион миллиона миллионов мільйон мільйона мільйони мільйонів милион милиона "
    "мил εκ εκατ εκατομμύρια მლნ մլն مليون ملايين میلیون מיליון ಮಿ మి மி ล้าน",
    7: "crore crores करोड़ करोड कोटी क॰ কোটি কো કરોડ ਕਰੋੜ کروڑ",
    9: "billion billions bn milliard milliards milliarde milliarden milliarder miliardo miliardi miljard "
    "miljarder miljardi miljardia miljardit miliard miliarda miliardy miliárd miliardów miliarde "
    "milijarda milijarde milijardi milliárd milyar miliar bilhão bilhões mil_millones mil_milhões mrd mld "
    "mlrd mjd tỷ tỉ млрд миллиард миллиарда миллиардов мільярд мільярда мільярди мільярдів милиард "
    "милиарда δισ δισεκατομμύρια მლრდ մլրդ مليار میلیارد ارب מיליארד अरब अब्ज अ॰ ಬಿ బి பி พันล้าน",
    10: "หมื่นล้าน",
    11: "แสนล้าน खरब ख॰ کھرب",
    12: "trillion trillions billionen billón billones trilhão trilhões trilyon triliun trln трлн триллион "
    "триллиона триллионов τρισ ტრლ տրլն ترليون تریلیون ล้านล้าน",
})  # fmt: skip
# These keep their case. Written against the number they multiply, as in 12k.
SHORT_MULTIPLIERS = _powers({3: "k K", 6: "M Mn", 7: "Cr", 9: "B Md Mds", 12: "T"})
# Apart from the number these are kelvins, bytes and teslas.
UNITS_WHEN_APART = _words("K B T")
# These are units or words, except in a sum of money or before something that is counted.
DOUBTFUL_MULTIPLIERS = _powers({5: "L", 6: "m mn MM mi", 7: "cr", 9: "b G bi bln", 12: "tn Tn tri Bio"})
COUNTED = re.compile(
    r"\+? (?:views|followers|subscribers|likes|users|people|downloads|installs|members|plays|reviews|votes|visitors"
    r"|customers|copies|shares|comments|ratings)\b",
    re.I,
)
# Where a language has its own meaning. The case is kept, and so is a full stop that tells two apart.
LOCAL_MULTIPLIERS = {
    language: _powers(words)
    for languages, words in {
        "ca es eu gl": {9: "mil_M mM kM", 12: "B"},
        "cs sk hr bs sr ro": {3: "K", 6: "mil.", 9: "mlr", 12: "bil tril"},
        "da": {3: "t", 9: "mia", 12: "bio billion billioner"},
        "de": {12: "Bio Billion"},
        "en": {6: "mil"},
        "et fi lv sl": {3: "t.", 12: "bilj trilj bil"},
        "fr": {12: "Bn billion billions"},
        "hu": {3: "E", 12: "B"},
        "id": {9: "M", 12: "T"},
        "it nl pl": {12: "Bln bln"},
        "nb no nn": {12: "bill billion billioner"},
        "pt": {6: "mi", 9: "bi mM", 12: "tri Bi"},
        "sv": {3: "tn", 6: "mn", 9: "md", 12: "bn"},
        "tr": {3: "B bin Bin", 9: "Mr", 12: "Tn"},
        "vi": {3: "N", 6: "Tr tr", 9: "T", 12: "NT nghìn_tỷ"},
    }.items()
    for language in languages.split()
}
# Whatever word may begin a multiplier. Romanian writes 20 de mii.
FIRST_WORDS = {"de", "kkr"} | {
    name.split()[0].rstrip(".")
    for table in (MULTIPLIERS, DOUBTFUL_MULTIPLIERS, *LOCAL_MULTIPLIERS.values())
    for name in table
}
# They add up, as in 1億2000万, and multiply each other, as in 千万.
HAN_MULTIPLIERS = _powers({1: "十 십", 2: "百 백", 3: "千 천", 4: "万 萬 만", 8: "億 亿 억", 12: "兆 조"})
# 千米 is a kilometre, and 兆字节 a megabyte.
HAN_UNIT = re.compile("[千兆](?:[米克瓦卡焦赫帕伏]|字[节節])")

_DECIMAL_COMMA = _words(
    "af az be bg bs ca cs da de el es et eu fi fo fr gl hr hu hy id is it ka kk ky lb lt lv mk nb nl nn no pl pt ro "
    "ru sk sl sq sr sv tr uk uz vi"
)
_EXCEPTIONS = _words(
    "de-ch de-li it-ch es-419 es-do es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-sv es-us en-at en-be en-de en-dk "
    "en-fi en-id en-nl en-se en-si"
)


def decimal_mark_of(language: str) -> str | None:
    """For a tag in lower case, such as `pt-br`."""
    if not language:
        return None
    return "," if (language.partition("-")[0] in _DECIMAL_COMMA) != (language in _EXCEPTIONS) else "."

"""Seeded pages that are mostly in good order, with faults aimed at each repair that a browser makes."""

# ruff: noqa: SIM905

from random import Random

DOCTYPES = [
    *["<!DOCTYPE html>"] * 4,
    "",
    "<!-- c --> <!doctype html>",
    "x<!doctype html>",
    "\ufeff\ufeff<!doctype html>",
    '<?xml version="1.0"?><!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" "x">',
    '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN">',
]
BLOCKS = ["div", "div", "div", "section", "h1", "h1", "h2", "p", "pre", "article", "blockquote"]
INLINE = ["a", "a", "a", "span", "span", "span", "b", "em", "code", "button", "label", "x-y", "font"]
ODD_TAGS = """
    table tbody tr td th caption colgroup col li ul dd dl dt form select option optgroup svg path math template
    noscript title script style textarea iframe xmp plaintext frameset frame noframes noembed html head body nobr
    object marquee br hr img image input area base meta link ruby rt foreignObject desc A DIV SPAN H1 TITLE TABLE
    video source wbr embed menu details summary center listing fieldset legend picture g
""".split()
TEXTS = ["one", "two 2", " 3,5 ", "\n", " ", "é茶", "a &amp; b", "&nbsp;", "price", "item", "x > y", "it&#8217;s"]
ODD_TEXTS = [
    *"< <3 & &amp &notit; &copy=1 &#0; &#13; &#1; &#x80; &#xD800; &#65 &#xFFFE; &# &bogus; AT&T ' \" --> ]]>".split(),
    *["\r\n", "\r", "\0", "\x0c", "\x0b", "\x01", "\x1f", "\x85", "\uffff", "\u2003", "\nx", "&NewLine;", "&#10;"],
]
ATTRIBUTES = [
    *['class="price"', 'class="item"'] * 3,
    'class="big price"',
    'class="item price"',
    'class="card-price"',
    "class=price",
    "class='item'",
    'id="main"',
    'title="price"',
    'data-n="1"',
    'rel="next"',
]
ODD_ATTRIBUTES = [
    *"""
    class="PRICE" CLASS="price" class="pr&#105;ce" class="&#x69;tem" id="MAIN" class class="" rel="NEXT" href
    title=">" title='">' title="='" a=b="c ="x a"b a='b'c=d / src="/src" HREF="/upper" href="" title="<b>" x=/
    title="</a>" class="x&#32;price" class="price&nbsp;x" hidden checked data-n href=/bare/ " ' = < a= b="="
    a/=">" a{b=1 xml:lang=en a&b é=1 data-n=""
    """.split(),
    'title="<span class=price>"',
    'class = "price"',
    'class="x\tprice"',
    'class="x\x0cprice"',
    'class="x\r\nprice"',
    'href = "/spaced"',
    'title=" "',
]
HREFS = ["/{}", "/{}", "p{}.html", "?a={}&amp;b=2", "?a={}&copy=2", "#f{}", "http://o.test/{}", "mailto:{}", ""]
ODD_HREFS = [
    *[
        "&#109;ailto:{}",
        "mailto&colon;{}",
        " java\nscript:{}",
        "http://[{}",
        "http://[\r\n{}",
        "/é?é={}",
        "HTTP://O/{}",
    ],
    *["/{}&copy", "/{}&copy;", "/{}&copyx", "/{}\x01x", "/{}&#1;x", "/{}>x", "/{} x", "/{}'", "/{}&amp", "/{}&notit;"],
]
ODDITIES = [
    *["<!-->", "<!--->", "<!--", "<!-- --!>", "<!x>", "<?x?>", "</>", "</ x>", "<![CDATA[", "<!doctype html>", "<meta"],
    '<!-- <a href="/hidden"><span class="price">0</span> -->',
    '<script>"<a href=/s><h1 class=price>s</h1>"</script>',
    '<script><!-- <script> </script><a href="/escaped">e</a> --></script>',
    '<script><!-- x </script><a href="/after">e</a>',
    '<script>x</SCRIPT ><a href="/between">b</a></script>',
    '<script type="application/ld+json">{"n": 1}</script>',
    '<style>.price{}<a href="/css"></style>',
    '<textarea class="price"><a href="/area"></textarea>',
    '<iframe src="/f"><a href="/framed"></a></iframe>',
    '<svg><title>icon</title><path class="price" d="M0"/></svg>',
    '<svg viewBox="0 0 1 1"><g><path d="M0"/></g></svg>',
    '<svg><a href="/svg"><title/></a></svg>',
    "<svg></g></path></svg>",
    '<g><span class="price">1<svg></g></svg>2</span>',
    '<script class="price"<></script>',
    '<span class="price">1\r\n234&nbsp; 567</span>',
    "<svg><title>icon</title></svg>",
    "<select><option value=1>price<option>2</select>",
    "<select><option>1</option></select>",
    '<select><a href="/option">o</a></select>',
    '<template><a href="/inert" class="price">t</a></template>',
    '<noscript><img src="/n"><a href="/ns">n</a></noscript>',
    '<base href="/base/">',
    '<base target="x">',
    '<base href="">',
    '<meta http-equiv="refresh" content="0;url=/moved">',
    '<meta content="0;url=/moved" HTTP-EQUIV=" &#82;efresh">',
    '<meta http-equiv="content-type" content="text/html">',
    '<meta name="description" content=" d &amp; e ">',
    '<map><area href="/map"></map>',
    "<title>late <b>&amp;</b></title>",
    '<table><tr><td><a href="/cell">c</a></td></tr><a href="/fostered" class="price">f</a></table>',
    '<p><a href="mailto:open">m</p>',
    "<p><b>open</p>",
    '<body class="price">',
    '<html id="main">',
]


class Soup:
    def __init__(self, seed):
        self.random = Random(seed)
        self.fault_rate = self.random.choice([0, 0.005, 0.02, 0.05, 0.15])

    def page(self):
        title = f"<title>{self.text()}</title>" if self.random.random() < 0.8 else ""
        head = f"<html><head>{self.fault()}{title}{self.fault()}</head>{self.fault()}<body>"
        page = self.random.choice(DOCTYPES) + head + self.flow(3) + self.flow(3) + "</body></html>" + self.fault()
        if self.slips():
            cut = self.random.randrange(len(page))
            page = page[:cut] + self.random.choice(["", page[cut + 1 :], self.random.choice("<>\"'=/ ") + page[cut:]])
        return page.encode()

    def slips(self):
        return self.random.random() < self.fault_rate

    def pick(self, usual, odd):
        return self.random.choice(odd if self.slips() else usual)

    def text(self):
        return "".join(self.pick(TEXTS, ODD_TEXTS) for _ in range(self.random.randrange(3)))

    def fault(self):
        if not self.slips():
            return ""
        name = self.random.choice(self.random.choice([ODD_TAGS, BLOCKS, INLINE]))
        return self.random.choice([self.start(name), f"</{name}>", self.random.choice(ODDITIES)])

    def start(self, name):
        attributes = [self.pick(ATTRIBUTES, ODD_ATTRIBUTES) for _ in range(self.random.choice([0, 0, 1, 1, 2]))]
        if name in ("a", "area", "img") and self.random.random() < 0.9:
            quote = self.pick('"', ["'", ""])
            href = self.pick(HREFS, ODD_HREFS).format(self.random.randrange(30))
            attributes.append(f"{'src' if name == 'img' else 'href'}={quote}{href}{quote}")
            self.random.shuffle(attributes)
        written = "".join(self.pick(" ", ["\n", "/", "", "\r\n"]) + attribute for attribute in attributes)
        return f"<{name}{written}{self.pick(['>'], ['/>', ' />', ' >'])}"

    def element(self, name, content):
        return f"{self.start(name)}{self.fault()}{content}{'' if self.slips() else f'</{name}>'}{self.fault()}"

    def inline(self, depth):
        if depth == 0 or self.random.random() < 0.4:
            return self.text() if self.random.random() < 0.9 else self.start(self.random.choice(["img", "br"]))
        content = self.flow(1) if self.slips() else self.inline(depth - 1) + self.text()
        return self.element(self.pick(INLINE, ODD_TAGS), content)

    def flow(self, depth):
        return "".join(self.block(depth) for _ in range(self.random.randint(1, 3)))

    def block(self, depth):
        kind = self.random.random()
        if depth == 0 or kind < 0.35:
            return self.inline(2)
        if kind < 0.42:
            return self.element("ul", self.element("li", self.flow(depth - 1)))
        if kind < 0.45:
            return self.element("dl", self.element("dt", self.inline(1)) + self.element("dd", self.flow(depth - 1)))
        if kind < 0.52:
            row = self.element("tr", self.element("td", self.flow(depth - 1)) + self.element("th", self.inline(1)))
            return self.element("table", self.random.choice([row, self.element("tbody", row + "\n")]))
        name = self.pick(BLOCKS, ODD_TAGS)
        holds_blocks = name not in ("p", "h1", "h2") or self.slips()
        return self.element(name, self.flow(depth - 1) if holds_blocks else self.inline(2))

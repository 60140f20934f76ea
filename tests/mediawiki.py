"""Debian's real MediaWiki for tests, on SQLite and a free loopback port. It contacts nothing."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

import httpx
import pytest

from tests.commands import Running, free_port, wait_until

HOME = Path("/usr/share/mediawiki")
REMEDY = "needs MediaWiki: apt-get install --no-install-recommends php8.2-cgi php-cli php-sqlite3 mediawiki"
SETTINGS = """
$wgPingback = false;
$wgUseInstantCommons = false;
$wgEnableEmail = false;
$wgJobRunRate = 0;
$wgCacheDirectory = __DIR__ . '/cache';
$wgUploadDirectory = __DIR__ . '/images';
$wgDBerrorLog = false;
$wgDebugLogGroups = [];
"""

MAIN_PAGE = "Main Page"
TEAS = [
    *("Assam", "Bancha", "Ceylon", "Chai", "Darjeeling", "Dragon Well", "Earl Grey", "Genmaicha", "Gunpowder"),
    *("Gyokuro", "Hōjicha", "Jasmine", "Keemun", "Lapsang souchong", "Matcha", "Mate (drink)", "Milk & honey"),
    *("Nilgiri", "Oolong", "Pu'er", "Rooibos", "Sencha", "Silver Needle"),
]
# Each answers 200 with its target's text, and names the target as canonical.
ALIASES = {"Longjing": "Dragon Well", "Masala chai": "Chai", "Red bush": "Rooibos", "Wulong": "Oolong"}
CATEGORIES = ("Morning teas", "Afternoon teas", "Evening teas")
# The sentence that each article begins with, as a browser shows it. Earlier revisions have another.
LEADS = {MAIN_PAGE: "This wiki is about tea."} | {
    title: f"{title} is brewed for {60 + 10 * number} seconds." for number, title in enumerate(TEAS)
}


def _article(number, lead):
    near = [TEAS[(number + step) % len(TEAS)] for step in (1, 2, 7)]
    return f"""{lead}

== Brewing ==
# Warm the pot.
# Add '''{2 + number % 4} grams''' of leaf.

{{| class="wikitable"
! Infusion !! Seconds
|-
| First || {60 + 10 * number}
|-
| Second || {90 + 10 * number}
|}}

<pre>
def steep():
    return {60 + 10 * number}
</pre>

== See also ==
* [[{near[0]}]]
* [[{near[1]}#Brewing|How to brew {near[1]}]]
* [[{near[2]}]]
* [[{list(ALIASES)[number % len(ALIASES)]}]]

[[Category:{CATEGORIES[number % len(CATEGORIES)]}]]"""


# The wikitext of each article's last revision.
ARTICLES = {MAIN_PAGE: f"{LEADS[MAIN_PAGE]}\n\nBegin with [[{TEAS[0]}]] or [[{TEAS[11]}]]."} | {
    title: _article(number, LEADS[title]) for number, title in enumerate(TEAS)
}
# Pages outside the main namespace.
OTHER_PAGES = {f"Talk:{title}": f"Is the time for [[{title}]] right?" for title in TEAS[::4]} | {
    f"Category:{name}": f"These are the {name.lower()}." for name in CATEGORIES
}


def _dump():
    histories = {
        title: [f"{title} is a stub.", _article(number, f"{title} is a draft."), ARTICLES[title]]
        for number, title in enumerate(TEAS)
    }
    histories |= {alias: [f"#REDIRECT [[{title}]]"] for alias, title in ALIASES.items()}
    histories |= {title: [text] for title, text in OTHER_PAGES.items()}
    pages = (
        f"<page><title>{escape(title)}</title>"
        + "".join(
            f"<revision><timestamp>2024-01-0{day}T12:00:00Z</timestamp>"
            f"<contributor><username>Ann</username></contributor><text>{escape(text)}</text></revision>"
            for day, text in enumerate(texts, 1)
        )
        + "</page>"
        for title, texts in histories.items()
    )
    return f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11">{"".join(pages)}</mediawiki>'


class MediaWiki:
    """Use as `with MediaWiki() as wiki`. `settings` is PHP, as in "$wgEnableCanonicalServerLink = true;"."""

    def __init__(self, settings=""):
        if not (HOME.is_dir() and shutil.which("php")):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(REMEDY)
        self._address = f"127.0.0.1:{free_port()}"
        self._settings = SETTINGS + settings
        self.origin = f"http://{self._address}"
        self.url = f"{self.origin}/index.php/Main_Page"

    def __enter__(self):
        self._folder = folder = Path(tempfile.mkdtemp(prefix="pdtbf-mediawiki-"))
        settings = folder / "LocalSettings.php"
        self._env = {"PATH": os.environ["PATH"], "MW_CONFIG_FILE": str(settings), "PHP_CLI_SERVER_WORKERS": "2"}
        places = [f"--dbpath={folder}", f"--confpath={folder}", f"--server={self.origin}", "--scriptpath="]
        self._run("install", "--dbtype=sqlite", *places, "--skins=Vector", "--pass=a-long-password", "Teas", "Admin")
        settings.write_text(settings.read_text() + self._settings)
        self._run("importDump", text=_dump())
        self.edit(MAIN_PAGE, ARTICLES[MAIN_PAGE])
        self._run("runJobs")
        serve = ["php", "-d", "opcache.enable_cli=1", "-q", "-S", self._address, "-t", HOME]
        self._process = Running(serve, env=self._env, stdout=subprocess.DEVNULL)
        wait_until(self._is_up)
        return self

    def __exit__(self, *exc_info):
        self._process.end()
        shutil.rmtree(self._folder)

    def edit(self, title, wikitext):
        self._run("edit", "--user=Admin", title, text=wikitext)

    def article_urls(self):
        """Each article's canonical URL by its title, as the wiki's own API lists them."""
        query = {"generator": "allpages", "gapfilterredir": "nonredirects", "gaplimit": "max"}
        pages = self._query(prop="info", inprop="url", **query)["pages"].values()
        return {page["title"]: page["canonicalurl"] for page in pages}

    def _query(self, **parameters):
        parameters |= {"action": "query", "format": "json"}
        return httpx.get(f"{self.origin}/api.php", params=parameters, trust_env=False, timeout=60).json()["query"]

    def _is_up(self):
        assert self._process.poll() is None, self._process.said
        try:
            return self._query(meta="siteinfo")
        except httpx.TransportError:
            return False

    def _run(self, script, *arguments, text=""):
        command = ["php", HOME / f"maintenance/{script}.php", *arguments]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", env=self._env)
        assert done.returncode == 0, done.stdout + done.stderr

"""The generated shop many times over, so that 200,000 pages need the files of 1,000.

nginx serves each copy under its own number, and writes that number into the title. It also points each
page's related links at other copies, so that links spread over the whole site at every size.
"""

import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from bench import nginx, site
from bench.job import Job

SHOP_PAGES = 1000


@contextmanager
def templates() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pdtbf-bench-mall-") as temp:
        root = Path(temp)
        (root / "robots.txt").write_text("User-agent: *\nDisallow: /basket\n")
        for number in range(SHOP_PAGES):
            file = root / site.path(number).lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(_template(number), encoding="utf-8")
        # nginx may read as another user.
        for entry in (root, *root.rglob("*")):
            entry.chmod(0o755 if entry.is_dir() else 0o644)
        yield root


@contextmanager
def serve(root: Path, pages: int) -> Iterator[Job]:
    shops = pages // SHOP_PAGES
    locations = "\n".join(_location(root, shop, shops) for shop in range(shops))
    with nginx.serve(root, directives=f"charset utf-8; sub_filter_once off;\n{locations}") as origin:
        yield Job(
            description=f"follow every link of {pages:,} pages, keep title and price",
            start_urls=(f"{origin}/0{site.path(0)}",),
            fields={"title": "title", "price": ".price"},
            per_host=64,
            truth={
                f"{origin}/{shop}{site.path(n)}": {"title": f"{site.title(n)} in shop {shop}", "price": site.price(n)}
                for shop in range(shops)
                for n in range(SHOP_PAGES)
            },
        )


def _blank(position: int) -> str:
    # Long and unlike the page's text, so that nginx's search takes long strides.
    return f"{'@' * 24}{position:02}@@@@"


def _template(number: int) -> str:
    positions = itertools.count()
    page = site.page(number, SHOP_PAGES).decode().replace('"menu-link" href="', '"menu-link" href="/0')
    page = re.sub('"card-body"><a href="', lambda found: f"{found[0]}/{_blank(next(positions))}", page)
    return page.replace("</title>", f" in shop {_blank(0)}</title>")


def _location(root: Path, shop: int, shops: int) -> str:
    # The first link, to the next page, stays in this shop and the second leads to the next: all are reachable.
    targets = [shop, (shop + 1) % shops, *Random(shop).choices(range(shops), k=site.RANDOM_LINKS - 2)]
    filters = " ".join(f"sub_filter {_blank(position)} {target};" for position, target in enumerate(targets))
    return f'location /{shop}/ {{ alias "{root}/"; {filters} }}'

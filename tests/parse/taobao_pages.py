"""Made-up pages of the shape that examples/taobao.yaml expects."""

import json

CATEGORIES = {"tea": "茶叶", "cups": "茶杯"}
PAGE_SIZE = 44
ITEMS_PER_CATEGORY = 50
CONTENT_TYPE = "text/html; charset=utf-8"


def market_list(listing_url="//s.taobao.com/list"):
    links = "".join(
        f'<a class="category-name" href="{listing_url}?q={slug}">{name}</a>' for slug, name in CATEGORIES.items()
    )
    return (
        '<!doctype html><title>市场</title><div class="home-category-list"><ul><li>'
        '<a class="category-name" href="/heading">食品</a>'
        f'<div class="category-items">{links}</div></li></ul></div>'
    ).encode()


def listing(slug, offset=0):
    """The page for `?q=<slug>&s=<offset>`. Past the end, it has no items."""
    auctions = [
        {
            "nid": f"{slug}-{number}",
            "raw_title": f"{CATEGORIES[slug]} {number}",
            "view_price": f"{number + 1}.50",
            "detail_url": f"//item.taobao.com/item.htm?id={slug}-{number}",
            "nick": "小店",
        }
        for number in range(offset, min(offset + PAGE_SIZE, ITEMS_PER_CATEGORY))
    ]
    data = json.dumps({"mods": {"itemlist": {"data": {"auctions": auctions}}}}, ensure_ascii=False)
    return f"<!doctype html><script>\n  g_page_config = {data};\n  g_srp_loadCss({{}});\n</script>".encode()

"""Pages written after the markup of common shop platforms and kinds of site, with what each should give."""

import json

NAME = "Copper Kettle Classic"
MENU = "".join(f"<li><a href=/c/{each}>{each}</a></li>" for each in ("Pots", "Pans", "Knives", "Cups", "Sale"))
TOP = (
    "<div class=announcement>Free shipping over $50</div><header><a href=/>Acme</a>"
    f"<a class=cart href=/cart>Cart <span class=price>$0.00</span></a><nav><ul>{MENU}</ul></nav></header>"
)
PROSE = "<p>Spun from one sheet of copper and lined with tin, it comes to the boil quickly on any hob.</p>"
BUY = "<button type=submit>Add to cart</button>"
CARD = "<li class=item><a href=/p/{n}><img src={n}.jpg></a><h3><a href=/p/{n}>{name}</a></h3>{price}</li>"
OTHERS = ("Steel Teapot", "Glass Jug", "Iron Pan", "Oak Board", "Tin Mug", "Clay Bowl", "Wire Sieve", "Milk Pan")
PRODUCTS, NO_PRODUCTS = {}, {}


def page(body, head="", title=f"{NAME} | Acme", lang="en"):
    return f"<html lang={lang}><title>{title}</title>{head}<body>{TOP}{body}<footer>© 2024 Acme</footer>"


def cards(card=CARD, price="<span class=price>${n}1.00</span>", count=8):
    return "".join(card.format(n=n, name=each, price=price.format(n=n)) for n, each in enumerate(OTHERS[:count], 1))


def ld(*items):
    return "".join(f"<script type=application/ld+json>{json.dumps(each)}</script>" for each in items)


def og(**values):
    return "".join(f'<meta property="og:{name.replace("_", ":")}" content="{each}">' for name, each in values.items())


def offer(price, stock="InStock", **more):
    return {"@type": "Offer", "price": price, "priceCurrency": "USD", "availability": stock, **more}


def marked(offers, **more):
    return {"@type": "Product", "name": NAME, "offers": offers, **more}


def product(case, body, head="", url="/kettle", title=f"{NAME} | Acme", lang="en", **values):
    PRODUCTS[case] = (page(body, head, title, lang), url, {"name": NAME, "price": 24, "availability": IN} | values)


def no_product(case, body, head="", url="/kettles", title="Kettles | Acme"):
    NO_PRODUCTS[case] = (page(body, head, title), url)


IN, OUT = "in_stock", "out_of_stock"
H1 = f"<h1>{NAME}</h1>"
RELATED = f"<section><h2>You may also like</h2><ul>{cards(count=4)}</ul></section>"


def dawn(state, was, button):
    return f"""<main><div class=product__info-container><p class=product__text>Acme</p><div class=product__title>{H1}
    <a href=/products/kettle class=product__title><h2 class=h1>{NAME}</h2></a></div>
    <div id=price-template--1__main role=status><div class="price price--large {state} price--show-badge">
    <div class=price__container><div class=price__regular><span class=visually-hidden>Regular price</span>
    <span class="price-item price-item--regular">$24.00 USD</span></div><div class=price__sale>
    <span class=visually-hidden>Regular price</span><span><s class="price-item price-item--regular">{was}</s></span>
    <span class=visually-hidden>Sale price</span><span class="price-item price-item--sale">$24.00 USD</span></div>
    <small class="unit-price caption hidden"><span class=visually-hidden>Unit price</span></small></div>
    <span class="badge price__badge-sale">Sale</span><span class="badge price__badge-sold-out">Sold out</span></div>
    </div><div class=product__tax><a href=/policies/shipping>Shipping</a> calculated at checkout.</div>
    <p class=product__sku id=Sku-template><span class=visually-hidden>SKU:</span>CK-100</p>
    <form action=/cart/add><input type=hidden name=id value=41234567890123>{button}</form>{PROSE}</div></main>"""


product("shopify: sale", dawn("price--on-sale", "$30.00 USD", BUY), og(type="product"), sku="CK-100")
product("shopify: sold out", dawn("", "", "<button name=add disabled>Sold out</button>"), availability=OUT)
VARIANTS = [offer(19, "OutOfStock", sku="CK-050"), offer(24, sku="CK-100"), offer(34, sku="CK-200")]
product("shopify: an offer for each variant", dawn("", "", BUY), ld(marked(VARIANTS)), sku="CK-100")
SIZES = [
    {"@type": "Product", "name": f"{NAME} - {size} l", "sku": f"CK-{size}00", "offers": offer(price, url=url)}
    for size, price, url in ((1, 24, "/kettle?variant=41111"), (2, 34, "/kettle?variant=42222"))
]
GROUP = ld({"@type": "ProductGroup", "name": NAME, "productGroupID": "7001234", "hasVariant": SIZES})
product("variants: the URL names one", H1 + BUY, GROUP, url="/kettle?variant=42222", price=34, sku="CK-200")
product(
    "variants: the URL names one that is sold out",
    H1,
    ld(marked([offer(24, url="?v=1", sku="CK-100"), offer(34, "OutOfStock", url="?v=2", sku="CK-200")])),
    url="/kettle?v=2",
    price=34,
    sku="CK-200",
    availability=OUT,
)


def woo(amount):
    sign = "<span class=woocommerce-Price-currencySymbol>$</span>"
    return f"<span class='woocommerce-Price-amount amount'><bdi>{sign}{amount}</bdi></span>"


def woo_page(price, middle, sku="CK-100"):
    return f"""<main><div id=product-812 class="product type-product"><span class=onsale>Sale!</span>
    <div class="summary entry-summary"><h1 class=product_title>{NAME}</h1><p class=price>{price}</p>{PROSE}{middle}
    <div class=product_meta><span class=sku_wrapper>SKU: <span class=sku>{sku}</span></span></div></div>
    <section class="related products"><ul class=products>{cards(count=4)}</ul></section></div></main>"""


SALE = (
    f"<del aria-hidden=true>{woo('30.00')}</del><span class=screen-reader-text>Original price was: $30.00.</span>"
    f"<ins aria-hidden=true>{woo('24.00')}</ins><span class=screen-reader-text>Current price is: $24.00.</span>"
)
product("woocommerce: sale", woo_page(SALE, BUY), og(type="article"), sku="CK-100")
product("woocommerce: range", woo_page(f"{woo('24.00')} – {woo('34.00')}", BUY, "N/A"), sku=None)
product(
    "woocommerce: sold out, and called an article",
    woo_page(woo("24.00"), "<p class='stock out-of-stock'>Out of stock</p>"),
    og(type="article"),
    availability=OUT,
)
product(
    "woocommerce: a button that waits for a variant",
    woo_page(woo("24.00"), "<button class='single_add_to_cart_button disabled'>Add to cart</button>"),
)
product(
    "magento 1",
    f"""<div class=product-view><form id=product_addtocart_form><div class=product-shop><div class=product-name>
    <span class=h1>{NAME}</span></div><div class=price-box><p class=old-price><span class=price-label>Regular Price:
    </span><span class=price id=old-price-402>$30.00</span></p><p class=special-price><span class=price-label>Special
    Price</span><span class=price id=product-price-402>$24.00</span></p></div>
    <ul class="tier-prices product-pricing"><li>Buy 5 for <span class=price>$20.00</span> each and save 17%</li></ul>
    <p class="availability in-stock">Availability: <span>In stock</span></p>
    <button class="button btn-cart"><span>Add to Cart</span></button></div></form></div>""",
)
product(
    "magento 2: as low as",
    f"""<main><div class=product-info-main><div class=page-title-wrapper><h1 class=page-title><span>{NAME}</span></h1>
    </div><div class=product-info-price><div class="price-box price-final_price"><span class=normal-price>
    <span class="price-container price-final_price tax weee"><span class=price-label>As low as</span>
    <span id=product-price-62 data-price-amount=24 class=price-wrapper><span class=price>$24.00</span></span></span>
    </span></div><div class=product-info-stock-sku><div class="stock available"><span>In stock</span></div>
    <div class="product attribute sku"><strong class=type>SKU</strong><div class=value>MH01</div></div></div></div>
    <button id=product-addtocart-button><span>Add to Cart</span></button></div></main>""",
    sku="MH01",
)
PRESTA = {"name": NAME, "price": "24,00 €", "price_amount": 24, "price_tax_exc": 20, "reference": "demo_1"}
product(
    "prestashop",
    f"""<section id=main>{H1}<div class=product-prices><div class=product-discount><span class=regular-price>30,00 €
    </span></div><div class="product-price h5 has-discount"><div class=current-price><span content=24>24,00 €</span>
    <span class="discount discount-percentage">Économisez 20%</span></div></div><p class=product-unit-price>(12,00 € le
    litre)</p><p class=price-ecotax>Dont 0,50 € d'éco-participation</p><div class=tax-shipping-delivery-label>TTC</div>
    </div><button class=add-to-cart disabled>Ajouter au panier</button><span id=product-availability>Rupture de stock
    </span><div id=product-details data-product='{json.dumps(PRESTA)}'><div class=product-reference>
    <label>Référence </label><span>demo_1</span></div></div></section>""",
    lang="fr",
    currency="EUR",
    sku="demo_1",
    availability=OUT,
)


def opencart(stock):
    return f"""<div id=content><div class=row><div class=col-sm-8>{PROSE * 3}</div><div class=col-sm-4>{H1}
    <ul class=list-unstyled><li>Brand: <a href=/acme>Acme</a></li><li>Product Code: KETTLE</li>
    <li>Reward Points: 400</li><li>Availability: {stock}</li></ul><ul class=list-unstyled>
    <li><span style="text-decoration: line-through;">$30.00</span></li><li><h2>$24.00</h2></li><li>Ex Tax: $20.00</li>
    <li>Price in reward points: 200</li><li>10 or more $18.00</li></ul>
    <button id=button-cart>Add to Cart</button></div></div></div>"""


product("opencart", opencart("In Stock"), sku="KETTLE", brand="Acme")
product("opencart: sold out, with a button that works", opencart("Out Of Stock"), availability=OUT)
product(
    "shopware",
    f"""<main><div class=product-detail><div class=product-detail-headline>{H1}</div><div class=product-detail-buy>
    <div class=product-detail-price-container><p class="product-detail-price with-list-price">24,00 €*</p>
    <span class=product-detail-list-price-wrapper><span class=list-price-price>30,00 €*</span>
    <span class=list-price-percentage>(20% gespart)</span></span><span class=regulation-price>vorher 22,00 €*</span>
    <div class=product-detail-price-unit><span class=price-unit-label>Inhalt:</span><span>2 Liter</span>
    <span class=price-unit-reference-content>(12,00 €* / 1 Liter)</span></div></div>
    <p class=delivery-information>Sofort verfügbar, Lieferzeit: 1-3 Tage</p><button class=btn-buy>In den Warenkorb
    </button><div><span>Produktnummer:</span> <span class=product-detail-ordernumber>SW10001.2</span></div></div></div>
    </main>""",
    lang="de",
    sku="SW10001.2",
)
product(
    "the lowest price of the last 30 days",
    f"""<main>{H1}<div class=prices><p>Najniższa cena z 30 dni przed obniżką: <span class=price>22,00 zł</span></p>
    <p><span class=price>24,00 zł</span></p></div><button>Do koszyka</button></main>""",
    lang="pl",
)
product(
    "salesforce commerce",
    f"""<div class="product-detail" data-pid=25592581M><div class=row><div class=d-md-none><h1 class=product-name>{NAME}
    </h1></div></div><div class=row><div class="primary-images carousel"><img src=a.jpg></div><div class=col>
    <h1 class="product-name hidden-sm-down">{NAME}</h1><div class=product-number>Item No. <span class=product-id>
    25592581M</span></div><div class=availability>Select Styles for Availability</div><div class=promotions>Spend $100,
    get $20 off</div><div class=prices><div class=price><del><span class="strike-through list"><span class=value>
    <span class=sr-only>Price reduced from</span>$30.00<span class=sr-only>to</span></span></span></del>
    <span class=sales><span class=value content=24.00>$24.00</span></span></div></div>
    <button class=add-to-cart disabled>Add to Cart</button></div></div></div>""",
    sku="25592581M",
)
product(
    "bigcommerce",
    f"""<div class=productView><section class=productView-details><h1 class=productView-title>{NAME}</h1>
    <div class=productView-price><div class="price-section price-section--withoutTax rrp-price--withoutTax">MSRP:
    <span class="price price--rrp">$35.00</span></div><div class="price-section non-sale-price--withoutTax">Was:
    <span class="price price--non-sale">$30.00</span></div><div class="price-section price-section--withoutTax">
    <span class=price-label style="display: none;"></span><span class=price-now-label>Now:</span>
    <span class="price price--withoutTax">$24.00</span></div><div class="price-section price-section--saving price">
    <span class=price>(You save</span><span class="price price--saving">$11.00</span></div></div>
    <dl class=productView-info><dt>SKU:</dt><dd data-product-sku>SLLPJ</dd><dt>Shipping:</dt><dd>$5.00</dd></dl>
    </section><section><input id=form-action-addToCart type=submit value="Add to Cart"></section></div>""",
    sku="SLLPJ",
)


def next_data(data):
    state = json.dumps({"props": {"pageProps": {"product": data}}})
    return f"<div id=__next></div><script id=__NEXT_DATA__ type=application/json>{state}</script>"


MONEY = {"amount": "24.0", "currencyCode": "EUR"}
NODE = {"title": "Default Title", "sku": "CK-100", "availableForSale": False, "price": MONEY}
HEADLESS = {"title": NAME, "priceRange": {"minVariantPrice": MONEY}, "variants": {"edges": [{"node": NODE}]}}
product("next.js: GraphQL's edges", next_data(HEADLESS), sku="CK-100", currency="EUR", availability=OUT)
CENTS = {"name": NAME, "sku": "CK-100", "price": {"value": {"centAmount": 2400, "currencyCode": "EUR"}}}
product("next.js: cents that are called so", next_data(CENTS), sku="CK-100", currency="EUR")
WHOLE = {"name": NAME, "sku": "CK-100", "price": 24, "currency": "EUR", "inStock": True}
product("next.js: a whole number that may be cents", next_data(WHOLE), sku="CK-100", price=None)
FLIGHT = json.dumps("5:" + json.dumps(["$", "$L1", None, {"product": WHOLE | {"price": 24.5}}], separators=",:"))
product("next.js: JSON inside a string", f"<script>self.__next_f.push([1,{FLIGHT}])</script>", price=24.5, sku="CK-100")
product(
    "utility classes",
    f"""<main><div class="flex flex-col"><h1 class="text-5xl font-medium">{NAME}</h1><div class="flex gap-2">
    <p class="text-gray-400 line-through">$30.00</p><p class=font-bold>$24.00<span class="ml-1 inline">USD</span></p>
    </div><p class=text-xs>or 4 interest-free payments of $6.00</p><button class="rounded disabled:opacity-50">Add To
    Cart</button></div>{RELATED}</main>""",
)
product(
    "utility classes: a button's style for when it is disabled",
    f"<main>{H1}<p>$24.00</p><span>Sold out</span><button class='p-2 disabled:opacity-50'>Add to cart</button></main>",
)
product(
    "nuxt: state that is a function's arguments",
    f"""<div id=__nuxt><div class=sf-heading>{H1}</div><div class=sf-price><del class=sf-price__old>$30.00</del>
    <ins class=sf-price__special>$24.00</ins></div>{BUY}</div><script>window.__NUXT__=(function(a,b){{return
    {{product:{{name:"{NAME}",sku:a,price:b}}}}}}("CK-100",24))</script>""",
    sku=None,
)
FEATURES = "".join(f"<li><span>Feature {'x' * n}</span></li>" for n in range(70))
product(
    "marketplace: a sum in parts, and again for screen readers",
    f"""<div id=dp><div id=rightCol><div id=buybox><span class=a-price><span class=a-offscreen>$24.99</span></span>
    <div>FREE delivery on orders over $35</div><div id=availability><span>In Stock</span></div>
    <input id=add-to-cart-button type=submit value="Add to Cart"></div></div><div id=centerCol><h1 id=title>
    <span id=productTitle>{NAME}</span></h1><div id=averageCustomerReviews>4.5 out of 5 stars</div>
    <div id=corePriceDisplay><span class=savingsPercentage>-17%</span><span class="a-price priceToPay">
    <span class=a-offscreen> </span><span aria-hidden=true><span class=a-price-symbol>$</span><span class=a-price-whole>
    24<span class=a-price-decimal>.</span></span><span class=a-price-fraction>99</span></span></span>
    <div><span class=basisPrice>List Price: <span class="a-price a-text-price" data-a-strike=true>
    <span class=a-offscreen>$30.00</span></span></span></div></div><div>Get $10 off instantly: Pay $14.99 upon approval
    </div><ul>{FEATURES}</ul></div><table><tr><th>ASIN</th><td>&lrm;B07XJ8C8F5</td></tr></table></div>""",
    url="/Copper-Kettle/dp/B07XJ8C8F5",
    title=f"Acme.test: {NAME} : Home & Kitchen",
    price=24.99,
    sku="B07XJ8C8F5",
)
product(
    "marketplace: unavailable, with no price",
    f"""<div id=dp>{H1}<div id=availability><span>Currently unavailable.</span><br>We don't know when or if this item
    will be back in stock.</div>{PROSE}<table><tr><th>ASIN</th><td>B07XJ8C8F5</td></tr></table>{RELATED}</div>""",
    price=None,
    availability=OUT,
    sku="B07XJ8C8F5",
)
product(
    "auction",
    f"""<main>{H1}<div>Condition: Used</div><div class=x-price-primary><span>US $24.00</span></div>
    <div class=x-price-approx><span>Approximately</span><span>EUR 22.10</span></div><a href=/bin class=ux-action>
    <span>Buy It Now</span></a><div class=ux-labels-values--shipping><span>Shipping:</span><span>US $8.50</span></div>
    <div><span>Acme item number:</span><span>254123456789</span></div></main>""",
    url="/itm/254123456789",
    currency="USD",
    sku="254123456789",
)
product(
    "marketplace: instalments and raised cents",
    f"""<main>{H1}<div class=ui-price><s><span>R$</span><span>1.300</span></s><div class=ui-price__second-line>
    <span class=money-amount><span class=money-amount__symbol>R$</span><span class=money-amount__fraction>1.024</span>
    <span class=money-amount__cents>90</span></span><span>21% OFF</span></div><p>em 12x <span class=money-amount>
    <span>R$</span><span>85</span><span>41</span></span> sem juros</p></div><button>Comprar agora</button></main>""",
    lang="pt",
    price=1024.9,
)
product(
    "classified: the price in the heading",
    f"""<section><h1 class=postingtitle><span id=titletextonly>{NAME}</span> - <span class=price>$24</span>
    <span> (Eastside)</span></h1><section id=postingbody>{PROSE}</section><p>post id: 7712345678</p></section>""",
    url="/hsh/d/copper-kettle/7712345678.html",
    title=f"{NAME} - household items - by owner",
    sku="7712345678",
)
product(
    "classified: the price above the heading, and a seller to write to",
    f"""<main><div class=css-1><span>Posted today</span><h3 class=css-2>£24</h3><h1 class=css-3>{NAME}</h1>
    <button>Contact seller</button></div>{PROSE}{RELATED}</main>""",
    og(type="article"),
)
product(
    "classified: the title in a small heading",
    f"""<main><div data-cy=ad_title><h4 class=css-1>{NAME}</h4></div><div data-testid=ad-price-container><h3>24 zł</h3>
    </div><button>Wyślij wiadomość</button>{PROSE}<span>ID: 912345678</span></main>""",
    lang="pl",
    sku="912345678",
)
SELLERS = "".join(
    f"<li class=offer><a href=/go/{n}><img src=shop{n}.png></a><a href=/go/{n} class=price>${n}.00</a>"
    f"<a href=/go/{n}>Go to shop</a></li>"
    for n in range(24, 32)
)
RANGE = {"@type": "AggregateOffer", "lowPrice": 24, "highPrice": 31, "priceCurrency": "USD", "offerCount": 8}
product("comparer: only sellers' prices", f"<main>{H1}<ul>{SELLERS}</ul></main>", ld(marked(RANGE, gtin="96385074")))
product(
    "comparer: no structured data",
    f"<main>{H1}<p>8 offers from <span class=price>$24.00</span></p><ul>{SELLERS}</ul></main>",
    title=f"{NAME} from $24.00 | Compare prices at Acme",
)
product(
    "the only h1 is the shop's",
    f"<h1><a href=/>Acme</a></h1><table><tr><td><b>{NAME}</b><br>Our Price: $24.00<br>"
    "<input type=image src=/img/addtocart.gif></td></tr></table>",
)
product(
    "the page's title is only the shop's",
    f"<div class=product><h2 class=product-title>{NAME}</h2><span class=price>$24.00</span>{BUY}</div>",
    title="Acme",
)
product(
    "a name for search engines, and another for people",
    f"<main>{H1}<span class=price>$24.00</span>{BUY}</main>",
    ld(marked(offer(24), name="CK100 CU 2L", sku="CK-100")),
    name="CK100 CU 2L",
    sku="CK-100",
)
product(
    "the object of an action",
    H1,
    ld({"@type": "BuyAction", "object": marked(offer(24))}),
)
product("a type in full, with slashes", H1, ld(marked(offer("24.00")) | {"@type": "http://schema.org/Product/"}))
product(
    "the older vocabulary",
    f"""<div itemscope itemtype=http://data-vocabulary.org/Product><h1 itemprop=name>{NAME}</h1>
    <div itemprop=offerDetails itemscope itemtype=http://data-vocabulary.org/Offer><meta itemprop=price content=24>
    <meta itemprop=currency content=EUR><meta itemprop=availability content=out_of_stock></div></div>""",
    currency="EUR",
    availability=OUT,
)
product(
    "a price that is marked, outside any item",
    f"<main>{H1}<meta itemprop=price content=24.00><meta itemprop=sku content=CK-100>{BUY}</main>",
    sku="CK-100",
)
product(
    "structured data in cents",
    f"<main>{H1}<span>$24.00</span>{BUY}</main>",
    ld(marked(offer(2400))),
)
product(
    "structured data without tax",
    f"<main>{H1}<p class=price>£24.00 inc VAT</p><p class=price>£20.00 ex VAT</p>{BUY}</main>",
    ld(marked(offer(20))),
)
product(
    "a long way from the title to the price",
    f"<main>{H1}<ul>{FEATURES}</ul><div class=buy><span>$24.00</span>{BUY}</div></main>",
)
product(
    "a wrapper whose name mentions other things",
    f"<main>{H1}<div class='product-info has-reviews with-carousel'><span class=price>$24.00</span>{BUY}</div></main>",
)
product(
    "a members' price",
    f"<main>{H1}<div><p class=price>$24.00</p><p class=price>Member price: $21.00</p></div>{BUY}</main>",
)
product(
    "options that cost more",
    f"""<main>{H1}<p>$24.00</p><label><input type=checkbox>Gift wrap <span class=price>$5.00</span></label>
    <label><input type=checkbox>Spare lid <span class=price>$9.00</span></label>{BUY}</main>""",
)
product(
    "a row for each size",
    f"<main>{H1}<table>"
    + "".join(f"<tr><td>{n} l</td><td class=price>${n + 1}4.00</td><td>{BUY}</td></tr>" for n in range(1, 7))
    + "</table></main>",
)
product(
    "no price until one asks",
    f"<main>{H1}<p>Item no. CK-100</p><p class=price>Call for price</p>{PROSE}{BUY}{RELATED}</main>",
    price=None,
    sku="CK-100",
)
product(
    "sold out, with a form for news",
    f"<main>{H1}<p class=price>$24.00</p><button>Notify me when available</button>{PROSE}</main>",
    availability=OUT,
)
product("a code on a form's field", f"<main>{H1}<p>$24.00</p><form data-product-sku=CK-100>{BUY}</form>", sku="CK-100")

KETTLES = "<h1>Kettles</h1>"
WITH_BUY = "<span class=price>${n}1.00</span>" + BUY
no_product("cards with buttons", f"<main>{KETTLES}<ul>{cards(price=WITH_BUY)}</ul></main>")
no_product("two cards", f"<main>{KETTLES}<ul>{cards(price=WITH_BUY, count=2)}</ul></main>")
no_product("one card", f"<main>{KETTLES}<p>Showing the single result</p><ul>{cards(price=WITH_BUY, count=1)}</ul>")
no_product(
    "a filter by price",
    f"""<main>{KETTLES}<div class=price_slider_amount><div class=price_label>Price: <span class=from>$10</span> —
    <span class=to>$90</span></div></div><label><input type=checkbox>In stock (8)</label>
    <label><input type=checkbox>Out of stock (1)</label><ul>{cards(price=WITH_BUY)}</ul></main>""",
)
no_product(
    "the highest price, among the filters",
    f"""<main>{KETTLES}<form id=FacetFiltersForm><span class=facets__selected>The highest price is $81.00</span>
    <span>In stock (8)</span></form><ul>{cards()}</ul></main>""",
    og(type="website"),
)
no_product(
    "each card is marked up",
    f"<main>{KETTLES}<ul>{cards()}</ul></main>",
    ld(*(marked(offer(n * 10 + 1), name=name) for n, name in enumerate(OTHERS, 1))),
)
no_product(
    "a category that calls itself a product",
    f"<main>{KETTLES}<ul>{cards()}</ul></main>",
    ld(marked(RANGE, name="Kettles")),
)
no_product("a category whose type is a product's", f"<main>{KETTLES}<ul>{cards()}</ul></main>", og(type="product"))
no_product(
    "a search for a product's name",
    f"<main><h1>Results for steel teapot</h1><ul>{cards()}</ul></main>",
    ld(*(marked(offer(n * 10 + 1), name=name, url=f"/p/{n}") for n, name in enumerate(OTHERS, 1))),
    title="Steel teapot | Acme",
)
no_product(
    "a basket",
    """<main><h1>Shopping cart</h1><table><tr><td><a href=/p/1>Steel Teapot</a><br>SKU: ST-100</td>
    <td class=price>$24.00</td><td>In stock</td></tr></table><p>Subtotal $24.00</p><button>Checkout</button></main>""",
    title="Shopping cart | Acme",
)
no_product(
    "terms of delivery",
    "<main><h1>Delivery</h1><table><tr><td>Standard</td><td class=price>$4.95</td></tr></table></main>",
    title="Delivery | Acme",
)
no_product(
    "a review with a link to a shop",
    f"""<article><h1>Copper Kettle review</h1><p>By Ann Lee</p>{PROSE * 8}<div class=widget><span class=price>$24.00
    </span><a href=http://other.test/buy>Buy now</a></div>{PROSE * 8}</article>""",
    og(type="article") + ld({"@type": "NewsArticle", "headline": "Copper Kettle review"}),
    title="Copper Kettle review | Acme",
)

PLAIN = f"<main>{H1}<span class=price>$24.00</span>{BUY}</main>"
product(
    "a sale, with the old price named and labelled as the regular one",
    f"<main>{H1}<p>Regular price: $30.00</p><p>Today: $24.00</p>{BUY}</main>",
)
product(
    "a price for each, and one for a box",
    f"<main>{H1}<p class=price>$24.00 each</p><p class=price>$20.00 each when you buy 6</p>{BUY}</main>",
)
product(
    "an instalment whose words follow it",
    f"<main>{H1}<div><p>$24.00</p><p>Pay <b>$6.00</b> in 4 interest-free instalments</p></div>{BUY}</main>",
)
product(
    "a price with a code",
    f"<main>{H1}<div><p class=price>$24.00</p><p class=price>$21.60 with code TEA10</p></div>{BUY}</main>",
)
product(
    "used ones for less",
    f"<main>{H1}<div><span class=price>$24.00</span><p>Used from <span class=price>$15.00</span></p></div>{BUY}</main>",
)
product(
    "a price in another currency",
    f"<main>{H1}<div><span class=price>46,94 лв.</span> <span class=price>(24,00 €)</span></div>{BUY}</main>",
    price=46.94,
    currency="BGN",
)
product(
    "structured data with a decimal comma",
    f"<main>{H1}<span class=price>1.024,50 €</span>{BUY}</main>",
    ld(marked(offer("1.024,50"))),
    lang="de",
    price=1024.5,
)
product(
    "structured data with three decimals",
    f"<main>{H1}<span>24,50 €</span>{BUY}</main>",
    ld(marked(offer("24.500"))),
    lang="de",
    price=24.5,
)
product("structured data with six decimals", H1, ld(marked(offer("24.500000"))), lang="de", price=24.5)
product("a price of nothing in structured data", PLAIN, ld(marked(offer("0.00"))))
product(
    "structured data that the page rounds",
    f"<main>{H1}<span class=price>$24.00</span>{BUY}</main>",
    ld(marked(offer(23.9976))),
)
product(
    "two descriptions, one from a reviews widget",
    PLAIN,
    ld({"@type": "Product", "name": NAME, "sku": "7001234"}, marked(offer(24), sku="CK-100")),
    sku="CK-100",
)
product("a code with its label", PLAIN, ld(marked(offer(24), sku="SKU: CK-100")), sku="CK-100")
product("the name for a code", PLAIN, ld(marked(offer(24), sku=NAME)), sku=None)
product(
    "an offer that is of a product, and holds it",
    H1,
    ld(offer(24, itemOffered={"@type": "Product", "name": NAME})),
)
product(
    "a page's main entity, in a list",
    H1,
    ld({"@type": "ItemPage", "mainEntity": [marked(offer(24))]}),
)
product(
    "JSON-LD with a comment and a last comma",
    H1,
    f"<script type=application/ld+json>//<![CDATA[\n{json.dumps(marked(offer(24)))[:-1]},}}\n//]]></script>",
)
product("a property's name in capitals", H1, ld({"@type": "Product", "Name": NAME, "Offers": {"Price": "24"}}))
product(
    "RDFa",
    f"""<div vocab=http://schema.org/ typeof=Product><h1 property=name>{NAME}</h1><div property=offers typeof=Offer>
    <span property=price content=24>$24.00</span></div></div>""",
)
product(
    "a shop's name in an h1 with no link",
    f"<h1 class=logo>Acme</h1><div><h2>{NAME}</h2><span class=price>$24.00</span>{BUY}</div>",
    title=f"Acme - {NAME}",
)
product(
    "the price in a sidebar",
    f"<main>{H1}<aside class=sidebar><div class=sticky><span class=price>$24.00</span>{BUY}</div></aside></main>",
)
product(
    "buttons for the product, for accessories and for a bar that follows the reader",
    f"<main>{H1}<span class=price>$24.00</span>{BUY}<button>Buy now</button><div class=bar>{BUY}</div>"
    + "".join(f"<div><span>{name}</span><b>$5.00</b>{BUY}</div>" for name in OTHERS[:4]),
)
product(
    "a button with only a picture",
    f"<main>{H1}<span>24,00 zł</span><form action=/cart/add><input name=quantity value=1><button><svg></svg></button>",
)
product(
    "a sold-out size among others",
    f"<main>{H1}<span class=price>$24.00</span><ul><li>1 l</li><li>2 l - Sold out</li></ul>{BUY}</main>",
)
product(
    "structured data that is always in stock",
    f"<main>{H1}<span class=price>$24.00</span><button disabled class=add-to-cart>Sold out</button></main>",
    ld(marked(offer(24))),
    availability=OUT,
)
product(
    "a manufacturer's number before the shop's",
    f"<main>{H1}<p>Model # KT9</p><p>Part No: KT9-B</p><p>Item #: 100234</p><b class=price>$24.00</b>{BUY}</main>",
    sku="100234",
)
product(
    "a code in a line of several",
    f"<main>{H1}<p>Brand: Acme | SKU: CK-100 | In stock</p><b class=price>$24.00</b>{BUY}</main>",
    sku="CK-100",
)
product(
    "a Japanese shop",
    "<main><h1>銅のやかん</h1><p>商品番号 ck-100</p><p><span>2,400</span><span>円</span>(税込)</p><p>240ポイント</p>"
    "<p>送料 500円</p><button>かごに追加</button></main>",
    title="銅のやかん | Acme",
    lang="ja",
    name="銅のやかん",
    price=2400,
    sku="ck-100",
)
product(
    "an Indian marketplace",
    f"""<main>{H1}<div><span>Extra ₹500 off</span></div><div><div class=a1>₹1,24,999</div><div class=a2>₹1,49,999
    </div><div>16% off</div></div><div>+ ₹99 Secured Packaging Fee</div><div>No cost EMI ₹4,167/month</div>{BUY}""",
    price=124999,
)
no_product(
    "cards that scripts make into links",
    f"<main>{KETTLES}<div>"
    + cards("<div class=tile><img src={n}.jpg><h3>{name}</h3>{price}</div>", WITH_BUY, count=3)
    + "</div></main>",
)
no_product(
    "a front page with one featured product",
    f"<main><h1>Welcome to Acme</h1><section><h2>{NAME}</h2><span class=price>$24.00</span>{BUY}</section></main>",
    url="/",
    title="Welcome to Acme",
)
no_product(
    "a listing whose first card alone is marked up",
    f"<main><h1>Teapot</h1><ul>{cards()}</ul></main>",
    ld(marked(offer(11), name="Steel Teapot")),
    title="Teapot | Acme",
)
no_product(
    "a category with its range of prices",
    f"<main>{KETTLES}<p>8 products from <span class=price>$11.00</span></p><ul>{cards()}</ul></main>",
)
no_product(
    "a listing that scripts draw",
    KETTLES + next_data([{"name": name, "sku": f"S-{n}00", "price": 9.5} for n, name in enumerate(OTHERS)]),
)
no_product(
    "a table of products",
    f"<main>{KETTLES}<table>"
    + cards("<tr><td><a href=/p/{n}>{name}</a></td><td>SKU: S-{n}00</td><td>{price}</td></tr>", WITH_BUY),
)
product("a basket's drawer with an h1 of its own", f"<div><h1>Your cart</h1></div>{PLAIN}")
product("a row for the price and the stars", f"<main>{H1}<div class=price-reviews><b>$24.00</b></div>{BUY}</main>")

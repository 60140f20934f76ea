"""The words of shops, in some thirty languages, and the names that their templates give to a page's parts.

Each pattern is for text in lower case. In the lists, `_` stands for a space.
"""

import re


def _any(words: str) -> str:
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


def _word(words: str) -> str:
    """Not inside a longer word. A script that has no spaces may touch anything."""
    return rf"(?<![a-zà-ɏа-ї]){_any(words)}(?![a-zà-ɏа-ї])"


BUY = re.compile(
    _word(r"""
    add(?:_item)?_to_(?:my_|your_)?(?:shopping_)?(?:cart|bag|basket|trolley|order) buy(?:_it)?_now ^buy$ order_now
    pre-?order place_bid in_den_(?:warenkorb|einkaufswagen) (?:jetzt|sofort).?kaufen ^kaufen jetzt_bestellen
    (?:ajouter|ajout|j.ajoute)_(?:au|à_mon)_panier ^acheter j.achète ^commander
    (?:añadir|agregar|añade)_(?:al|a_la|a_mi)_(?:carr\w+|cesta|bolsa) ^comprar?
    adicionar_(?:ao|à)_(?:carrinho|sacola|cesto) (?:aggiungi_al|metti_nel)_carrello ^acquista
    in_(?:de_|mijn_|het_)?winkel\w+ aan_winkel\w+ ^bestel(?:len|_nu)? do_koszyka kup_teraz kupuję do_košík[ua] ^koupit
    ^kúpiť kosárba megveszem adaug[aă]_[iî]n_co[sșş] cumpără v_košarico u_(?:košaricu|korpu)
    i_(?:varukorg|kundvagn|handlekurv|kurv|indkøbskurv)\w* til_kurv ^köp ^kjøp ^køb ostoskoriin ostukorvi lisa_korvi
    grozā grozam į_krepšelį sepete_ekle (?:hemen|satın)_al στο_καλάθι ^αγορά в_корзину ^купить ^заказать ^купити
    (?:до|[ву])_кошика? в_количката ^купи (?:הוסף|הוספה|הוסיפו)_(?:לסל|לעגלה) קנה_עכשיו
    (?:أضف|اضف|إضافة|اضافة)_(?:إلى_|الى_|ل)\w*(?:سلة|عربة) افزودن_به_سبد (?:ke|masukkan|\+)_keranjang beli_sekarang
    vào_giỏ mua_ngay ใส่ตะกร้า ใส่รถเข็น ซื้อเลย 加入购物车 加入購物車 立即购买 立即購買 カートに(?:入れる|追加)
    かごに(?:入れる|追加) 장바구니_?담기 구매하기 바로_?구매
""")
)
BUY_NAME = re.compile(r"add.?(?:to|2).?(?:cart|basket|bag)|cart/add|buy.?(?:now|button|btn)|btn.?(?:buy|cart)\b")
# What an advert has in the place of a buy button.
CONTACT = re.compile(
    _word(r"""
    (?:contact|message|call|e-?mail|chat_with)_(?:the_)?(?:seller|advertiser|dealer) make_(?:an_)?offer
    (?:show|reveal)_(?:phone|number) nachricht_schreiben (?:verkäufer|anbieter)_kontaktieren contacter_le_vendeur
    voir_le_numéro contactar_(?:al|con_el)_(?:vendedor|anunciante) ver_tel[eé]fon[oe] contatta_(?:il_venditore|l.utente)
    mostra_(?:il_)?numero wyślij_wiadomość (?:показать|показати)_телефон написать_продавцу
""")
)
# Whole headings, of the pages of a shop that show sums but sell nothing.
OTHER_PAGE = re.compile(
    _any(r"""
    (?:(?:your|my|shopping)_)*(?:cart|basket|wish_?list)(?:_\(.*)? (?:your|my)_(?:shopping_)?bag checkout
    (?:shipping|delivery)(?:_(?:policy|rates|costs|information|(?:&|and)_(?:returns|delivery|payment)))?
    search (?:search_|\d+_)?results?(?:_for\b.*|:.*)? warenkorb versand(?:kosten)? suchergebnis.* (?:mon_|votre_)?panier
    livraison résultats_(?:de|pour)_.* carrito resultados_(?:de|para|da)_.* carrinho carrello winkelwagen
    zoekresultaten.* koszyk wyniki_wyszukiwania.* košík доставка(?:_и_оплата)? корзина результаты_поиска.*
""")
)
COUNT_OF_PRODUCTS = re.compile(
    r"\b\d+ "
    + _any(r"products items results produkte artikel ergebnisse produits résultats productos prodotti товар\w+")
    + r"(?: found| from| ab| gefunden)?\W*\Z"
)
SOLD_OUT = re.compile(
    _word(r"""
    out_of_stock sold.?out ^sold$ (?:currently|temporarily|item_is|product_is)_(?:unavailable|not_available)
    ^unavailable$ no_longer_(?:available|in_stock) not_in_stock ^not_available$ ^discontinued
    listing_(?:has|was)_ended ad_has_expired ausverkauft vergriffen
    nicht_(?:mehr_)?(?:verfügbar|lieferbar|auf_lager|vorrätig) épuisée? rupture_de_stock en_rupture indisponible
    plus_disponible agotad[oa] sin_stock sin_existencias fuera_de_stock no_disponible esgotad[oa] indisponível
    fora_de_estoque sem_(?:estoque|stock) esaurit[oa] non_(?:più_)?disponibile uitverkocht
    niet_(?:meer_)?(?:op_voorraad|leverbaar|beschikbaar) niedostępny wyprzedan[ey]
    brak_(?:w_magazynie|na_stanie|towaru) vyprodáno vypredané není_skladem nie_je_(?:na_sklade|skladom) nedostupn[éýo]
    elfogyott nincs_(?:készleten|raktáron) stoc_epuizat indisponibil ni_na_zalogi rasprodano nema_na_(?:stanju|zalihi)
    slutsåld slut_i_lager ej_i_lager u[dt]solgt ikke_på_lager loppuunmyyty ei_varastossa tükendi stokta_yok
    εξαντλήθηκε μη_διαθέσιμο нет_в_(?:наличии|продаже) распродано? товар_закончился снят_с_(?:продажи|производства)
    немає_в_наявності изчерпан няма_наличност אזל_[מה]+מלאי (?:אינו|לא|חסר)_במלאי غير_متوفر نفدت?_الكمية ناموجود
    stok_habis hết_hàng สินค้าหมด 售罄 售完 缺货 缺貨 无货 已下架 売り?切れ 在庫切れ 在庫なし 完売 품절
""")
)
IN_STOCK = re.compile(
    _word(r"""
    in.stock ^available(?:_now|_online)?$ left_in_stock ready_to_ship auf_lager vorrätig lieferbar sofort_verfügbar
    en_stock ^disponible ^disponível em_(?:estoque|stock) ^disponibile op_voorraad ^dostępny w_magazynie na_stanie
    skladem skladom na_sklade készleten raktáron [iî]n_stoc na_zalogi na_stanju i_lager på_lager varastossa stokta
    ^διαθέσιμο в_наличии в_наявності в_наличност במלאי ^متوفر còn_hàng มีสินค้า 有货 现货 現貨 在庫あり
""")
)
STOCK_LABEL = re.compile(
    _word(r"""
    availability stock(?:_status)? verfügbarkeit disponibilité disponibilidade? disponibilità beschikbaarheid dostępność
    dostupnos[tť] наличие наявність доступность
""")
    + " ?:"
)
AWAITED = re.compile(
    r"(?:notify|e-?mail) me (?:when|once) (?:it.s |this is )?(?:available|(?:back )?in stock)"
    r"|(?:сообщить|уведомить) о поступлении|powiadom (?:mnie )?o dostępności|prévenez-moi (?:lorsque|quand)"
)
# What is said of a branch, or of a future time, is not said of the product's stock.
NOT_OF_STOCK = re.compile(
    _word(r"""
    if when once notify e-?mail stores? pick.?up collection sizes? back_in wenn sobald filiale markt magasin taille
    tienda talla loja negozio winkel
""")
)

# These stand before a sum, or after it.
FORMER_LEAD = re.compile(
    _word(r"""
    was were originally orig reg regular(?:ly|_price)? (?:list|retail|original|old|market|previous)_price list rrp
    m\.?s?\.?r\.?p srp compare(?:_at)? value uvp statt vorher bisher ursprünglich avant au_lieu_de ancien_prix
    prix_(?:conseillé|barré|initial) antes precio_(?:normal|anterior|regular|habitual) pvpr prezzo_di_listino anziché
    adviesprijs ord(?:\._?pris)? før běžná_cena původní_cena cena_(?:regularna|katalogowa) старая_цена 原价 原價
    市场价 定価 参考価格 정가 as_low_as (?:used|refurbished|open.box)(?:_from)? gebraucht(?:_ab)? d.occasion
""")
    + r"\W*\Z"
)
OTHER_LEAD = re.compile(
    "(?:"
    + _word(r"""
    save saving savings discount coupon voucher rebate cashback earn shipping delivery postage over above spend
    orders?_of payments?_of instal+ments?_of or_more (?<!non.)members?.?s?(?:_price|_only)? (?:club|trade|loyalty)_price
    both together bundle_price deposit fee tax vat subtotal
    estimate unit_price credit warranty plan sparen? ersparnis rabatt versand\w* lieferung grundpreis pfand économi\w+
    remise livraison port dont (?:offerte?|gratuite?)_dès éco.?part\w* ahorr\w+ descuento envío cuotas?(?:_de)?
    economi[sz]\w+ desconto frete portes risparmi\w* sconto spedizione bespaart? korting verzend\w+ dostawa wysyłka
    oszczędzasz rata doprava ušetříte sleva frakt fragt kargo экономия скидка выгода доставка кредит рассрочка משלוח
    运费 運費 送料 배송비
""")
    + r"|\d ?x(?: de| of)?|\+)[^\w+]*\Z"
    # Beside a reduced price, shops in the EU must show the lowest of the last 30 days.
    + r"|(?:lowest|niedrigst|günstigst|plus bas|más bajo|più basso|laagste|najniższ|nejnižší|lägsta).*\b30\b"
    + r"|\b30.(?:day|tage).{0,8}(?:low|best)"
)
_MEASURES = r"k?g gr kilo\w* [mc]?l lit\w+ (?:fl\.?_?)?oz ounce lb count"
MEASURE = re.compile(_word(_MEASURES))
OTHER_TAIL = re.compile(
    r"\A[\s*)]*(?:(?:/|per |pro |par |por |le |je |za |в |a )\s?\d*[.,]?\d*\s?"
    + _word(_MEASURES + r" mo mth month monat mois mes mês mese maand mies\w* мес\w* wk week")
    + "|"
    + _word(r"""
    off discount savings? cashback shipping(?!_?(?:free|incl|:)) delivery(?!_?(?:free|incl|:)) postage or_more monthly
    mtl monatlich versand(?!_?(?:frei|inkl)) rabatt gespart de_(?:réduction|remise|descuento|desconto) d.achat korting
    x_?\d+ (?:each_)?(?:when|if)_you with_(?:\w+_)?(?:code|coupon|card) mit_(?:code|gutschein) avec_le_code
    (?:in|en|em)_\d+_?(?:x|interest|instal\w+|payments|raten|fois|cuotas|rate|vezes) for_members für_mitglieder
""")
    + ")"
)
BEFORE_TAX = re.compile(
    _word(r"""
    exc?l?\.?_(?:vat|gst|tax|btw|moms) excluding_(?:vat|tax) ex_tax \+_?(?:vat|iva) netto
    (?:zzgl|exkl|ohne)\.?_(?:mwst|moms) ht sin_iva iva_esclusa bez_(?:dph|vat|pdv) fără_tva без_ндс 税抜 税別
""")
)

_NUMBER = r"(?:_?(?:#|no|nr|number|num|n[°º]|id|code))"
SKU_LABEL = _word(rf"""
    sku{_NUMBER}? (?:item|product|article|art|stock|catalog(?:ue)?|cat|style|web|ad|post|listing|lot)\.?{_NUMBER} asin
    id(?=_?[:#])
    (?:artikel|art|bestell|best|produkt|product|anzeigen|vare|varu)[.-]{{0,2}}_?(?:nummer|nr|code|id)
    r[eé]f(?:[eé]rence|erencia|erência)?(?:_produit|_article)? code_(?:produit|article)
    c[oó]d(?:igo)?\.?(?:_(?:del?|do))?_(?:produc?to|art[ií]culo|produs) código cód codice(?:_(?:prodotto|articolo))?
    k[oó]d(?:_(?:produktu|zboží|tovaru|towaru))? nr_(?:ref|kat\w*|produktu|art\w*) numer_(?:katalogowy|referencyjny)
    indeks cikkszám termékkód šifra(?:_\w+)? tuote(?:numero|koodi) tootekood (?:produkta|preces)_kods prekės_kodas
    (?:ürün|stok)_kodu κωδικός(?:_προϊόντος)? артикул арт код(?:_(?:товара|товару|продукта))? קוד_מוצר מק.?ט
    رمز_المنتج kode_produk mã_(?:sản_phẩm|sp) รหัสสินค้า 商品(?:编号|編號|番号|コード|货号) 货号 貨號 品番
    상품_?(?:코드|번호)
""")
GTIN_LABEL = _word(r"ean(?:.?13)?(?:.code)? gtin(?:.?1[234])? upc isbn(?:.?13)? barcode jan(?:コード)? штрих.?код")
BRAND_LABEL = _word(r"""
    brand(?:_name)? manufacturer marke hersteller marque fabricant marca fabricante merk marka producent značka
    výrobc[ea] márka varumärke бренд производитель виробник מותג 品牌 ブランド メーカー 브랜드
""")

# These are for classes and ids, with their words apart.
PRICE_NAME = re.compile(r"price|preis|prix|precio|prezzo|preco|prijs|\bpris\b|\bcena\b|fiyat|\bcost\b")
CURRENT_NAME = re.compile(
    r"\b(?:sales?|special|final|current|now|our|new|actual|selling|offer|deal|main|discounted|promo)(?:price)?\b"
)
FORMER_NAME = re.compile(
    r"\b(?:old|was|orig(?:inal)?|previous|prev|before|former|rrp|msrp|mrp|uvp|retail|market|crossed|barre|del)"
    r"(?:price)?\b|strike|struck|line ?through|compare (?:at|price)|price compare"
    r"|list ?price|price (?:list|standard)\b|streich|tachado"
)
OTHER_NAME = re.compile(
    r"\b(?:sav(?:e|ings?)|shipping|delivery|postage|instal+ments?|financ\w+|monthly|parcel\w*|cuotas?|coupon"
    r"|warranty|subtotal|estimate|tiers?|per unit|price per|ecotax|points|addons?|grundpreis|omnibus|regulation"
    r"|(?<!non )members?)\b"
)
# The parts of a page that are about other products, or about none.
ELSEWHERE_NAME = re.compile(
    r"\b(?:related|recommend\w*|similar|up ?sells?|cross ?sell\w*|also|together|accessor\w+|recently|viewed"
    r"|bestsellers?|carousel|mini ?(?:cart|basket)|cart (?:drawer|dropdown|preview)"
    r"|mega ?menu|newsletter|cookies?|comments?"
    r"|(?<!price )(?<!price and )reviews(?! (?:and )?price)|facets?|filters|price (?:filter|slider))\b"
)
# With a short prefix, but not one for a size of screen or for a screen reader.
HIDDEN_NAME = re.compile(
    r"(?:^|\s)(?:(?!xs|sm|md|lg|xl|sr|vis)[a-z]{1,3}-)?(?:hidden|hide)(?:\s|$)|(?:^|\s)(?:d-)?none(?:\s|$)"
)

"""What the practice shop sells. Tests compare a crawl's records with this."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from hashlib import blake2b

ITEMS_PER_PAGE = 24

# Slug, name, the goods sold there, and the highest price in dollars.
_DEPARTMENTS = (
    ("lighting", "Lighting", ("Desk Lamp", "Lantern", "Pendant", "Sconce"), 240),
    ("furniture", "Furniture", ("Armchair", "Bookcase", "Stool", "Writing Desk"), 2400),
    ("kitchen", "Kitchen", ("Crêpe Pan", "Kettle", "Salt & Pepper Set", "Skillet"), 160),
    ("tea", "Tea & Coffee", ("Café Press", "Grinder", "Teapot", "Gaiwan 盖碗"), 120),
    ("garden", "Garden", ("Bird Bath", "Planter", "Trowel", "Watering Can"), 180),
    ("stationery", "Stationery", ("Fountain Pen", "Letter Tray", "Notebook", '12" Ruler'), 90),
    ("textiles", "Textiles", ("Blanket", "Cushion", "Rug", "Table Runner"), 600),
    ("tools", "Tools", ("Block Plane", "Chisel", "Mallet", "Toolbox"), 280),
    ("outdoors", "Outdoors", ("Compass", "Flask", "Hammock", "Rucksack"), 320),
    ("music", "Music", ("Güiro", "Metronome", "Turntable", "Ukulele"), 1500),
    ("games", "Toys & Games", ("Chess Set", "Kite", "Puzzle", "Spinning Top"), 140),
    ("clocks", "Clocks", ("Alarm Clock", "Hourglass", "Sundial", "Wall Clock"), 450),
)
_RANGES = ("Alder", "Brook", "Cairn", "Dune", "Ember", "Fjord", "Glen", "Heath", "Isle", "Juniper", "Kestrel")
_COLOURS = ("Amber", "Charcoal", "Coral", "Indigo", "Ivory", "Moss", "Plum", "Slate", "Teal")
_SIZES = ("Small", "Medium", "Large")
_MATERIALS = ("Ash", "Brass", "Copper", "Linen", "Oak", "Stoneware")
_OPENED_ON = date(2024, 1, 1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Variant:
    sku: str
    size: str
    price_cents: int
    width_cm: int
    height_cm: int

    @property
    def price(self) -> float:
        return self.price_cents / 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Product:
    sku: str
    title: str
    category_name: str
    colour: str
    price_cents: int
    rating: float
    stock: int
    image_paths: tuple[str, ...]

    @property
    def path(self) -> str:
        return f"/item/{self.sku}"

    @property
    def price(self) -> float:
        return self.price_cents / 100

    @property
    def photo_paths(self) -> tuple[str, ...]:
        """The images in full size."""
        return tuple(path.replace(".svg", "-large.svg") for path in self.image_paths)

    @property
    def added_on(self) -> date:
        return _OPENED_ON + timedelta(_pick(self.sku, "added", 730))

    @property
    def specs(self) -> dict[str, str]:
        return {
            "Item number": self.sku,
            "Rating": f"{self.rating} out of 5",
            "Material": _MATERIALS[_pick(self.sku, "material", len(_MATERIALS))],
            "Weight": f"{(1 + _pick(self.sku, 'weight', 90)) / 10} kg",
        }

    @property
    def variants(self) -> tuple[Variant, ...]:
        """The smallest has the item's own price."""
        width_cm = 10 + _pick(self.sku, "width", 40)
        return tuple(
            Variant(
                sku=f"{self.sku}-{size[0]}",
                size=size,
                price_cents=self.price_cents + 500 * step,
                width_cm=width_cm + 4 * step,
                height_cm=width_cm // 2 + 3 * step,
            )
            for step, size in enumerate(_SIZES[: 1 + _pick(self.sku, "sizes", len(_SIZES))])
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Category:
    slug: str
    name: str
    items: tuple[Product, ...]

    @property
    def path(self) -> str:
        return f"/category/{self.slug}"

    @property
    def page_count(self) -> int:
        return -(-len(self.items) // ITEMS_PER_PAGE)

    def page(self, number: int) -> tuple[Product, ...]:
        """The items on a listing page. Pages count from 1, and those past the last are empty."""
        return self.items[(number - 1) * ITEMS_PER_PAGE : number * ITEMS_PER_PAGE]


@cache
def categories() -> tuple[Category, ...]:
    return tuple(_category(*department) for department in _DEPARTMENTS)


def items() -> list[Product]:
    """Every item. Each is in exactly one category, so its `carry` does not depend on the crawl's order."""
    return [item for category in categories() for item in category.items]


def _category(slug: str, name: str, goods: tuple[str, ...], top_price: int) -> Category:
    skus = (f"{slug[:3].upper()}-{1001 + number}" for number in range(200 + _pick(slug, "size", 100)))
    return Category(slug=slug, name=name, items=tuple(_item(sku, name, goods, top_price) for sku in skus))


def _item(sku: str, category_name: str, goods: tuple[str, ...], top_price: int) -> Product:
    product_range = _RANGES[_pick(sku, "range", len(_RANGES))]
    colour = _COLOURS[_pick(sku, "colour", len(_COLOURS))]
    return Product(
        sku=sku,
        title=f"{product_range} {goods[_pick(sku, 'goods', len(goods))]}, {colour}",
        category_name=category_name,
        colour=colour,
        price_cents=(5 + _pick(sku, "dollars", top_price - 5)) * 100 + (0, 50, 95)[_pick(sku, "cents", 3)],
        rating=(30 + _pick(sku, "rating", 21)) / 10,
        stock=_pick(sku, "stock", 40),
        image_paths=tuple(f"/images/{sku}/{view + 1}.svg" for view in range(1 + _pick(sku, "views", 3))),
    )


def _pick(subject: str, trait: str, choices: int) -> int:
    # A digest, since `random` may give other numbers for the same seed in a later Python.
    return int.from_bytes(blake2b(f"{subject} {trait}".encode(), digest_size=4).digest()) % choices

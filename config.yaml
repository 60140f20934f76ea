# A crawl of the practice shop that comes with pdtbf, in three levels:
#
#     categories  ->  listings (page 1, 2, ...)  ->  items
#
#     pdtbf run                               crawl on every core; after an interruption, resume
#     pdtbf export --task items -o items.csv  write the records out
#
# To crawl a site of your own, copy this file and change the tasks. Only `tasks` is required.

# PRACTICE ONLY: serves the shop at http://127.0.0.1:8750/ while the crawl runs.
# Delete this key when you crawl a real site.
serve_practice_shop: 8750

politeness:
  # Requests in flight to one host, across all processes. The shop is ours, so it can take
  # many. For someone else's site keep the default of 4, or slow down further with `delay_s`.
  per_host: 32

tasks:
  # Level 1. The front page has one of these for each category:
  #
  #     <li class="category"> <a class="category-name" href="/category/tea">Tea &amp; Coffee</a> </li>
  - task_id: categories
    task_name: Shop categories
    start_urls: ["http://127.0.0.1:8750/"]
    parse:
      - type: xpath
        pattern: //li[@class="category"]/a    # one record for each match
        content:                              # its fields, relative to the match
          category: ./text()
          category_url: {select: ./@href, as: url}
    follow:
      # Hand each record's URL to the next task. `carry` adds the field to all records below it.
      - {field: category_url, task: listings, carry: [category]}

  # Level 2. A listing's products are not in its markup but in a script:
  #
  #     window.listing = {"page": 1, "products": [{"sku": "TEA-1001", "url": "/item/TEA-1001"}, ...]};
  - task_id: listings
    task_name: Category listings
    paginate: {param: page, start: 1}         # ?page=2, ?page=3, ... until a page has no records
    parse:
      # A rule without `content` narrows the page: its match is the input of the next rule.
      - type: regular
        pattern: 'window\.listing = (\{.*\});'
      - type: json
        pattern: products                     # JMESPath; an array gives a record for each element
        content:
          sku: sku
          rating: rating
          item_url: {select: url, as: url}
    follow:
      - {field: item_url, task: items, carry: [rating]}

  # Level 3. One page for each item. Its record also gets the carried `category` and `rating`.
  - task_id: items
    task_name: Items
    key: [sku]                                # one record for each sku, however often it is fetched
    min_records: 1                            # fail the run if a redesign leaves the rules with no match
    parse:
      - type: css
        pattern: article.item
        content:
          # A field is a selector, or a mapping of steps that refine what it selects.
          sku: {select: 'script[type="application/ld+json"]', json: sku, required: true}
          title: h1
          price: {select: .price, as: price}                            # "$1,249.50" -> 1249.5
          stock: {select: .stock, regex: '(\d+)', as: int, default: 0}  # "Sold out" -> 0
          images: {select: "img::attr(src)", all: true, as: url}        # a list of absolute URLs

    # Records go to a SQLite database under .pdtbf/. For MongoDB, add this to a task:
    #
    # storage: {target: mongodb, uri: "mongodb://127.0.0.1:27017", db: shop, table: items}

# Taobao's market list, then each category's listing, into MongoDB.
#
# NOT CHECKED AGAINST THE LIVE SITE. These rules are tested only on made-up pages of the shape they describe.
# The site may have changed, may ask for a login, and its robots.txt, which pdtbf obeys, may forbid the crawl.

politeness: {per_host: 1, delay_s: 2}
scope:
  hosts: ["*.taobao.com"]     # listings are not on the start URL's host

tasks:
  - task_id: categories
    task_name: Taobao categories
    start_urls: [https://www.taobao.com/markets/tbhome/market-list]
    parse:
      - type: xpath
        priority: 100
        pattern: ./li/div[@class="category-items"]/a[@class="category-name"]
        content: {category_name: ./text(), category_url: ./@href}
    follow:
      - {field: category_url, task: listings, carry: [category_name]}
    storage: {handler: master, target: mongodb, db: taobao, table: category_info}

  - task_id: listings
    task_name: Taobao listings
    parse:
      # A listing's data is in a script. The first rule cuts it out, and the second reads it as JSON.
      - type: regular
        priority: 100
        pattern: g_page_config = ({.*})
      - type: json
        priority: 200
        pattern: mods.itemlist.data.auctions
        content:
          item_id: {select: nid, required: true}
          title: raw_title
          price: {select: view_price, as: price}
          item_url: {select: detail_url, as: url}
          shop: nick
    paginate: {param: s, start: 0, step: 44}    # s is the offset of a page's first item
    key: [item_id]
    storage: {handler: crawler, target: mongodb, db: taobao, table: item_info}

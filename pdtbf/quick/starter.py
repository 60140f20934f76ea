"""The config that `pdtbf init` writes."""

import json

_STARTER = """\
# pdtbf try URL              what these rules make of one page
# pdtbf run                  crawl; after an interruption, the same command resumes
# pdtbf export -o pages.csv  write the records out

scope:
  max_pages: 50                 # a first look; remove this line to crawl the whole site
  # max_depth: 3                # links away from a start URL
  # deny: ['/cart', '/login']   # regular expressions for URLs to leave alone

# politeness:
#   delay_s: 1                  # a pause between requests; robots.txt is obeyed either way

# fetch:
#   headers: {Authorization: "Bearer ${SITE_TOKEN}"}   # ${NAME} reads the environment

tasks:
  - task_id: pages
    start_urls: [START_URL]
    parse:
      - type: css               # or xpath, json, regular
        # pattern: div.item     # a record for each match, instead of one for the page
        content:                # the record's fields; it also gets the page's _url
          title: title
          heading: h1
          # price: {select: .price, as: price}
          # link: {select: a, as: url}
          # body: {select: main, as: text}
    follow:
      - {css: 'a[href]'}        # every link that stays on the site; 'a.next' would only turn pages
"""


def starter_config(url: str) -> str:
    return _STARTER.replace("START_URL", json.dumps(url, ensure_ascii=False))

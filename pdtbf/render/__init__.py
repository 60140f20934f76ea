"""Drawing pages in headless Chromium, which has no network: the crawl's own engine answers its requests.

Only `browser`, `tab` and `tab_cookies` run on the browser's thread, and only they import Playwright.
"""

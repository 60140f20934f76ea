"""Whether a URL that is lost takes others with it: as a start URL, or as a page in a chain of pages."""

import re

from pdtbf.base.reasons import DEAD_LINKS, SKIPS_TO_RETRY
from pdtbf.base.request import PLAIN, is_start
from pdtbf.base.urls import is_paging_url
from pdtbf.config.schema import Task
from pdtbf.state.crawl_db import Row
from pdtbf.state.url_status import Role

_NAMES_A_NEXT_PAGE = re.compile(r"next|(?<!read.)(?<!read)more|older|pag(?:er|in)|page.?token|cursor|after", re.I)
# Among more start URLs than this, a dead one is a dead link like any other.
_FEW_STARTS = 20


def role_of(row: Row, task: Task, reason: str, *, has_failed: bool) -> Role:
    options, is_dead = row.options or PLAIN, reason in DEAD_LINKS
    if options.file:
        return Role.FILE
    # The other skips are what the config asks for.
    if not has_failed and reason not in SKIPS_TO_RETRY:
        return Role.NONE
    if options.page is not None:
        return Role.NEXT_PAGE
    if options.is_next:
        # An entry's only link on a page may as well be its only item.
        sources = (each.css or each.xpath or each.field or each.link or "next" * bool(each.url) for each in task.follow)
        is_sure = not task.follow or any(map(_NAMES_A_NEXT_PAGE.search, sources))
        return Role.NEXT_PAGE if is_sure or (has_failed and not is_dead) else Role.NONE
    leads_on = task.follow or task.paginate or any(rule.type == "module" for rule in task.parse)
    is_one_of_few = task.start_urls_file is None and (len(task.start_urls) <= _FEW_STARTS or not is_dead)
    if options.sitemap or (is_start(row.depth, options) and leads_on and is_one_of_few):
        return Role.START
    has_only_listings = task.paginate and all(entry.task not in (None, task.task_id) for entry in task.follow)
    if has_failed and not is_dead and (has_only_listings or (leads_on and is_paging_url(row.url))):
        return Role.NEXT_PAGE
    return Role.NONE

"""What a page's actions say about its data. A page reports one sign, and most signs are gaps."""

from collections.abc import Collection
from enum import StrEnum


class ActionSign(StrEnum):
    """The gravest first."""

    UNANSWERED = "action_unanswered"
    REPLACED = "action_replaced"
    LIMIT = "action_limit"
    UNUSED = "action_unused"
    # No gap. It shows that the selectors are right, and that a page with no button is merely short.
    WORKED = "action_worked"


# A message may name {count} and {example}.
ACTION_GAPS: dict[str, str] = {
    ActionSign.UNANSWERED: "On {count}, such as {example}, an action asked for data and did not get it. "
    "Check that robots.txt and `render.hosts` allow the request, that the site does not refuse it, "
    "and that the action causes no pop-up, dialog or script error.",
    ActionSign.REPLACED: "On {count}, such as {example}, clicking or scrolling replaced the content, so only its last "
    "part was read. Use `follow` or `paginate`, or crawl the URLs from which the page loads its data.",
    ActionSign.LIMIT: "On {count}, such as {example}, there may be more to load. "
    "Raise `repeat` or `scroll` in `render.actions`.",
    ActionSign.UNUSED: "On {count}, such as {example}, a `scroll` or a `click` with `repeat` did nothing. "
    "If such a page has more to load, check `render.actions`.",
}


def is_needless(kind: str, kinds_of_task: Collection[str]) -> bool:
    """Whether other pages of the task have shown that this sign is no gap."""
    return kind == ActionSign.UNUSED and any(each in kinds_of_task for each in ActionSign if each != kind)

"""Finds the box that holds a page's main text: the densest heap of paragraphs, and what belongs with it."""

from turbohtml import Element

from pdtbf.parse.article.outline import INLINE, WRITTEN, Box, cites, size_of
from pdtbf.parse.article.roles import HEADINGS, BoxRole

# A line counts as prose for what it has over this many letters.
_LABEL_SIZE = 25
# What is left of a heap's score one level up. These tags are parts of one text, and lose nothing.
_DECAY = 0.6
_PARTS = frozenset({"ul", "ol", "li", "dl", "dd", "blockquote", "table", "tbody"})
# What is left of the score of a box that is in one with a role.
_DOUBT = dict.fromkeys(BoxRole, 0.3) | {BoxRole.COMMENTS: 0.02, BoxRole.NOTICE: 0.02, BoxRole.TEASER: 0.1}
_MISPLACED = 0.3
# A box in doubt needs this score all the same, or else a footer would pass for the text of an empty page.
_MIN_DOUBTED_SCORE = 120
# This much prose between the headline and a box halves its score.
_HALVING_GAP = 1000
_MAX_TEASER_PROSE = 400
_MIN_TEASERS = 3
_NEVER_TEASERS = frozenset({"tr", "dl", "table"})
_WORTH_WIDENING = 0.25
# These mean nothing without their parent.
_FRAGMENTS = frozenset({"tr", "tbody", "thead", "dt", "pre"})


def own_prose(box: Box) -> int:
    if box.tag in HEADINGS or box.own_links > 0.6 * box.own:
        return 0
    return max(0, box.own - box.own_links - _LABEL_SIZE)


def measure(boxes: list[Box], url: str) -> None:
    """Fills in each box's totals, and settles the roles that depend on them."""
    teasers: dict[Box, list[Box]] = {}
    has_linked_title: set[Box] = set()
    for box in reversed(boxes):
        if box.role is BoxRole.FURNITURE and box.tag in INLINE and box.parent.own > _LABEL_SIZE and _is_phrase(box):
            # Such as an author's name within a sentence.
            box.role = None
        if len(row := teasers.get(box, [])) >= _MIN_TEASERS and not _are_entries(row, url):
            for teaser in row:
                teaser.role = BoxRole.TEASER
                _add(teaser, -1)
        prose = own_prose(box)
        box.size += box.own
        box.links += box.own_links
        box.prose += prose
        # On a page of a few words, a short line is all there is.
        box.score += prose or (box.own - box.own_links) / _LABEL_SIZE * (box.tag not in HEADINGS)
        box.written += box.own * (box.tag in WRITTEN)
        box.paragraphs += prose > 0
        if not box.index:
            break
        parent = box.parent
        parent.has_image |= box.has_image
        if box.role is None:
            _add(box, 1)
            if box in has_linked_title and 0 < box.prose < _MAX_TEASER_PROSE and box.tag not in _NEVER_TEASERS:
                teasers.setdefault(parent, []).append(box)
        if box in has_linked_title or (box.links == box.size > 0 and (box.tag in HEADINGS or box.own > _LABEL_SIZE)):
            has_linked_title.add(parent)


def _are_entries(row: list[Box], url: str) -> bool:
    """Those of a list article go on from its opening words, and their headings lead to other sites."""
    first = row[-1]
    if not (_has_lead(first) or _has_lead(first.parent) or first.parent.tag == "article"):
        return False
    titles = (box.node.select_one(":is(h2, h3, h4):has(a[href])") for box in row)
    return all(title is not None and cites(title, url) for title in titles)


def _is_phrase(box: Box) -> bool:
    return box.own < 2 * _LABEL_SIZE and box.end == box.index + 1


def _add(box: Box, sign: int) -> None:
    parent = box.parent
    parent.size += sign * box.size
    parent.links += sign * box.links
    parent.written += sign * box.written
    parent.prose += sign * box.prose
    parent.paragraphs += sign * box.paragraphs
    parent.score += sign * box.score * (1 if box.paragraphs == 1 or box.tag in _PARTS else _DECAY)


def find_core(boxes: list[Box], headline: Box | None) -> tuple[Box | None, Box | None]:
    """The heart of the text, and the headline, unless that proves to stand after it, as in a list of popular posts."""
    core = _densest(boxes, headline)
    if core and headline and 2 * sum(map(own_prose, boxes[core.index : headline.index])) > core.prose > 0:
        core, headline = _densest(boxes, None), None
    if core:
        _clear_roles_above(core := _narrowed(core, headline, boxes))
    return core, headline


def _narrowed(core: Box, headline: Box | None, boxes: list[Box]) -> Box:
    """The innermost box that has all of its text, but for the headline and loose labels."""
    prose, written = core.prose, core.written - (headline.written if headline and core.holds(headline) else 0)
    for box in boxes[core.index + 1 : core.end] if prose and written > 0 else ():
        if box.parent is core and box.prose == prose and box.written >= written and box.tag not in _PARTS:
            core = box
    return core


def _clear_roles_above(box: Box) -> None:
    """What holds the text is no furniture, and counts towards its parents after all."""
    missing = (0, 0, 0, 0)
    while box.index:
        if box.role:
            box.role, missing = None, (box.size, box.links, box.prose, box.written)
        box = box.parent
        box.size += missing[0]
        box.links += missing[1]
        box.prose += missing[2]
        box.written += missing[3]


def _densest(boxes: list[Box], headline: Box | None) -> Box | None:
    """The box with the best score, allowing for its role and for where it stands."""
    main = _frame_around(headline) if headline else next(filter(_is_main, boxes), None)
    best, best_score, gap = None, 0.0, 0
    trusts = [1.0] * len(boxes)
    for box in boxes:
        trust = trusts[box.parent.index] if box.index else 1
        # Whatever its class says, a box with the headline in it is no sidebar.
        if box.role and not (headline and box.holds(headline)):
            trust = min(trust, _DOUBT[box.role])
        trusts[box.index] = trust
        score = box.score * trust
        if score <= 0 or not box.size or (trust < 1 and score < _MIN_DOUBTED_SCORE):
            continue
        score *= 1 - box.links / box.size
        if main and not main.holds(box):
            score *= _MISPLACED * (box.prose > _MIN_DOUBTED_SCORE)
        if headline and box.end <= headline.index:
            score *= _MISPLACED
        elif headline and box.index > headline.index:
            score /= 1 + gap / _HALVING_GAP
            gap += own_prose(box) if trust == 1 else 0
        # Of a box and its wrappers, the innermost.
        if score > best_score or (best and score == best_score and best.holds(box)):
            best, best_score = box, score
    return best


def widened(core: Box, headline: Box | None, is_manual: bool) -> Box:
    """Adverts and pictures often cut a story into several boxes, and a manual has a box for each section."""
    chosen = box = core
    prose = links = written = 0
    while box.index and not _is_frame(box, headline):
        inner, box = box, box.parent
        if headline and inner.holds(headline) and not is_manual:
            break
        prose += box.prose - inner.prose
        links += box.links - inner.links
        written += box.written - inner.written
        if not is_manual:
            is_better = prose - links > _WORTH_WIDENING * chosen.prose or (prose > links and _has_lead(inner))
        elif headline is None or inner.holds(headline):
            is_better = written > 2 * links or prose > links
        else:
            is_better = prose > 0 or written > headline.size * box.holds(headline)
        if is_better or chosen.tag in _FRAGMENTS:
            chosen, prose, links, written = box, 0, 0, 0
    return chosen


def _has_lead(box: Box) -> bool:
    """Whether a plain paragraph stands just before it, as the free part of a story does before the rest."""
    before = next((each for each in box.node.previous_siblings if isinstance(each, Element)), None)
    return (
        before is not None and before.tag == "p" and not before.attr("class") and size_of(before.text) > 3 * _LABEL_SIZE
    )


def _is_main(box: Box) -> bool:
    return box.tag == "main" or box.node.attr("role") == "main"


def _is_frame(box: Box, headline: Box | None) -> bool:
    """Whether the page itself says that the text ends with this box."""
    return _is_main(box) or bool(
        box.tag == "article" and box.prose > _MAX_TEASER_PROSE and headline and box.holds(headline)
    )


def _frame_around(headline: Box) -> Box | None:
    box: Box | None = headline
    while box and not _is_frame(box, headline):
        box = box.parent if box.index else None
    return box

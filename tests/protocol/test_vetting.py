import random

from pdtbf.base.urls import normalize, route_of
from pdtbf.protocol.messages import UploadTasks
from pdtbf.protocol.untrusted import vet
from pdtbf.protocol.work import Link, Outcome, PageReport

HOST_PARTS = ["a", "a", "shop", ".", ".", "-", "xn--", "0x", "1", "A", ":80", "@", "é", "%41"]
PATH_PARTS = ["/", "/", ".", "..", "%2e", "%2E", "%", "?", "a", "é", "\n", *map(chr, range(32, 127))]


def test_a_link_passes_exactly_when_the_url_parser_would_leave_it_alone():
    chance = random.Random(1)

    def some(parts):
        return "".join(chance.choice(parts[: chance.choice((9, None))]) for _ in range(chance.randrange(5)))

    urls = [f"http://{some(HOST_PARTS)}{chance.choice(('/', '/', ''))}{some(PATH_PARTS)}" for _ in range(50_000)]
    links = [Link(bytes(16), "t", url) for url in urls]
    vet(UploadTasks(pages=[PageReport(0, Outcome.DONE, [], links)]))
    normal = {url for url in urls if f"{normalize(url)}{route_of(url)}" == url}
    assert [link.url for link in links if (link.skip is None) != (link.url in normal)] == []
    assert 5000 < sum(link.skip is None for link in links) < 45_000

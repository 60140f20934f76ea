"""A frontier on a real state database, driven with no sockets and a clock that the test moves."""

from pdtbf.config import config_from_dict
from pdtbf.dedup.backends import make_seen
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.frontier.frontier import Frontier
from pdtbf.frontier.leases import Holder
from pdtbf.frontier.ledger import Ledger
from pdtbf.frontier.schema import open_for_writing
from pdtbf.monitor.tally import progress_of
from pdtbf.protocol.work import Link, Outcome, Page, Release
from pdtbf.store.records import encode_page


class Rig:
    def __init__(self, folder, *start_urls, run_entries=1000, **settings):
        settings["politeness"] = {"robots": False, **settings.get("politeness", {})}
        settings["dedup"] = {"capacity": 10_000, **settings.get("dedup", {})}
        tasks = [{"task_id": "t", "start_urls": list(start_urls)}]
        self.config = config_from_dict({**settings, "tasks": tasks}, folder, "rig").config
        self._folder = folder
        self._run_entries = run_entries
        self._start_urls = start_urls
        self._fingerprints = Fingerprinter(self.config.dedup)
        self.now = 0.0
        self._open()

    def _open(self):
        db = open_for_writing(self._folder)
        self.ledger = Ledger(db, self.config.tasks, {}, run_entries=self._run_entries)
        self.holder = Holder()
        self.frontier = Frontier(self.config, self.ledger, make_seen(self.config), self.now, 1e9)
        self.frontier.admission.admit_starts([self.link(url) for url in self._start_urls])

    def crash(self):
        """Loses all that was not committed, and opens the state again."""
        self.ledger.db.close()
        self._open()

    def link(self, url, options=None):
        return Link(self._fingerprints.of("t", url, options), "t", url, options)

    def lease(self, slots=100, items=None, holder=None):
        while (lane := self.frontier.next_lane(self.now)) is not None:
            if lease := self.frontier.lease(lane, holder or self.holder, slots, self.now, items=items):
                return lease
        return None

    def release(self, lease, holder=None, **fields):
        self.frontier.release(holder or self.holder, Release(lease=lease.id, **fields), self.now)

    def page(self, item, *links, final=None):
        url = final or item.url
        key = self.link(url).fingerprint
        records = encode_page(self.config.tasks[0], key, url, item.url, self.now, [{"n": 1}], {})
        links = [self.link(each) for each in links]
        bare = b"".join(link.fingerprint for link in links)
        return Page(
            item.id, Outcome.DONE, records, links, bare, final=None if key == item.fingerprint else self.link(url)
        )

    def upload(self, *pages, holder=None):
        claim = self.frontier.leases.claim
        claimed = [(row, page) for page in pages if (row := claim(page.id, holder or self.holder))]
        return self.frontier.finish(claimed, self.now)

    def visit(self, *links, final=None):
        """Leases one URL and finishes it with these links. Returns the URL."""
        lease = self.lease(items=1)
        self.release(lease, answered=1)
        self.upload(self.page(lease.items[0], *links, final=final))
        return lease.items[0].url

    @property
    def progress(self):
        return progress_of(self.ledger)

    def stored_urls(self):
        self.frontier.commit()
        return sorted(row[0] for row in self.ledger.db.execute("SELECT json_extract(data, '$._url') FROM records"))

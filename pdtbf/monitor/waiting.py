"""Says what limits a running crawl just now."""

from pdtbf.frontier.frontier import Frontier
from pdtbf.service.desk import Desk


def storage_trouble(desk: Desk) -> str | None:
    return desk.committer.trouble or next((each.trouble for each in desk.roster.workers if each.trouble), None)


def waiting_for(frontier: Frontier, desk: Desk, now: float) -> str:
    """Completes "Waiting for ..."."""
    if desk.is_over:
        return "clients to hear that the crawl is over"
    if desk.is_draining:
        return "the pages in flight, before stopping (Ctrl-C again to stop at once)"
    if trouble := storage_trouble(desk):
        return f"storage: {trouble}"
    if desk.is_paused:
        return "you to resume the crawl"
    if desk.sessions.needs_login:
        return "the login"
    if desk.committer.is_congested:
        return "the database to catch up"
    if not desk.roster.clients:
        return "a worker or client to join"
    if frontier.queues.ready_lanes > len(desk.roster.workers):
        return "the workers, which are all busy" if desk.roster.workers else "clients to ask for work"
    grants = [grant for client in desk.roster.clients.values() for grant in client.grants.values() if grant.slots]
    hosts = {grant.lane.host for grant in grants}
    if len(hosts) > 1:
        return f"replies from {len(hosts):,} hosts"
    if grants:
        host = grants[0].lane.host
        if grants[0].is_for_robots:
            return f"robots.txt of {host.name}"
        if host.throttle.delay_s:
            return f"{host.name}, one request every {host.throttle.delay_s:.3g} s"
        slowed = ", slowed down" if host.throttle.width < host.throttle.limit else ""
        return f"replies from {host.name} ({host.used} of per_host {host.throttle.limit} in use{slowed})"
    if frontier.leases.out:
        return "pages to be parsed and stored"
    if resting := frontier.queues.next_wake:
        when, host = resting
        return f"{host.name}: {host.throttle.why}, {max(0, when - now):.0f} s more"
    if frontier.leases.backing_off:
        return f"the time to retry {len(frontier.leases.backing_off):,} URL(s)"
    return "a worker or client that can take the queued URLs"

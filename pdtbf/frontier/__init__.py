"""What is left to crawl and who may fetch it when. Other packages use these names, and none of the parts."""

from pdtbf.frontier.frontier import Activity, Claimed, Frontier
from pdtbf.frontier.hosts import HostState
from pdtbf.frontier.leases import Grant, Holder
from pdtbf.frontier.outcomes import SESSIONS_TO_FAIL
from pdtbf.frontier.traps import TRAP_SIGN, remedy_for_endless, trap_message

__all__ = [
    "SESSIONS_TO_FAIL",
    "TRAP_SIGN",
    "Activity",
    "Claimed",
    "Frontier",
    "Grant",
    "Holder",
    "HostState",
    "remedy_for_endless",
    "trap_message",
]

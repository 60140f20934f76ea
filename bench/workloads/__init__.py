"""A workload takes a number of pages, starts its servers, and gives the job to run against them."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from bench.job import Job
from bench.workloads import shop

WORKLOADS: dict[str, Callable[[int], AbstractContextManager[Job]]] = {"shop": shop.start}

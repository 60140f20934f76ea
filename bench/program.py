"""How every benchmark ends when it cannot go on."""

import sys
from collections.abc import Callable

from bench.errors import BenchError


def run_program(main: Callable[[], None]) -> None:
    try:
        main()
    except BenchError as error:
        sys.exit(f"\nbench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

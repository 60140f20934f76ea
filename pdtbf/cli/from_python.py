"""The process that `pdtbf.run` starts. Its orders come on stdin."""

import os
import pickle
import sys

from pdtbf.api import load_source
from pdtbf.children import die_with_parent, usable_cores
from pdtbf.errors import PdtbfError
from pdtbf.monitor.console import say


def main() -> int:
    die_with_parent()
    # As in `pdtbf.cli.main`, and likewise before numpy is imported.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from pdtbf.cli.launch import launch_crawl
    from pdtbf.frontier.opening import Intent

    config, folder, intent, procs = pickle.load(sys.stdin.buffer)
    try:
        return launch_crawl(load_source(config, folder), Intent(**intent), procs or len(usable_cores()))
    except PdtbfError as error:
        say(str(error))
        return error.exit_status


if __name__ == "__main__":
    sys.exit(main())

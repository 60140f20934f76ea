"""Messages are written for someone with a config file and a shell. This rewords them for those who lack one."""

import re

from pdtbf.base.reasons import ADVICE

_KEYS_AS_FLAGS = {
    ADVICE["unusable_type"].remedy: (
        "`pdtbf crawl` reads HTML and XML, and `--deny` keeps other links out. "
        "For JSON or plain text, write a config with a `json` or `regular` rule, starting from `--save-config FILE`"
    ),
    "`scope.allow`": "`--allow`",
    "`scope.deny`": "`--deny`",
    "`scope.max_depth`": "`--depth`",
    "`scope.max_pages`": "`--max-pages`",
    "`politeness.delay_s`": "`--delay`",
    "`fetch.headers`": "`--header`",
}
_KEY = re.compile(r"`(?:scope|fetch|politeness|dedup|render|auth)\.\w+")
_DENY_LINE = re.compile(r"put `deny: \[(.*?)\]` under `scope`")
_COMMANDS_IN_PYTHON = {
    "run": "pdtbf.run(...)",
    "export": "Crawl.records()",
    "status": "Crawl.status()",
    "failed": "Crawl.failed()",
    "retry": "Crawl.retry()",
}
_COMMAND = re.compile(
    rf"\bpdtbf ({'|'.join(_COMMANDS_IN_PYTHON)})\b(?: \$?'[^'\n]*'| [^\s`]*[./][^\s`]*)?(?: -o [^\s`]+)?"
)
# Not inside a URL or a selector.
_FLAG = re.compile(r"(?<![^\s`(])--(fresh|recrawl|reparse|prune|accept-changes|procs)(?![\w-])")


def for_flags(text: str) -> str:
    """For a user of `pdtbf crawl`, who has seen no config."""
    text = _DENY_LINE.sub(r"add `--deny \1`", text)
    for key, flag in _KEYS_AS_FLAGS.items():
        text = text.replace(key, flag)
    if key_left := _KEY.search(text):
        text += f" {key_left[0]}` has no flag, and goes in the config that `--save-config FILE` writes."
    return text


def for_python(text: str, *, has_file: bool) -> str:
    """For a caller of `pdtbf.run` or `Crawl`. With no config file, no command can work on the crawl."""
    text = _COMMAND.sub(lambda match: _COMMANDS_IN_PYTHON[match[1]], text)
    text = _FLAG.sub(lambda match: match[1].replace("-", "_") + ("" if match[1] == "procs" else "=True"), text)
    if not has_file:
        text = text.replace("`pdtbf try URL`", "with the config saved as YAML, `pdtbf try URL --config FILE`")
    return text.replace("run the same command", "make the same call").replace(
        "Run the same command", "Make the same call"
    )

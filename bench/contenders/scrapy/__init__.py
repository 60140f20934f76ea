"""Scrapy, tuned as someone who knows it would tune it for this job."""

import json
import subprocess
from pathlib import Path

from bench.job import Job, Record
from bench.tools import python_with


def install() -> str:
    version = subprocess.check_output([_python(), "-m", "scrapy", "version"], text=True).strip()
    return f"{version}: one process, robots.txt obeyed, known links filtered early, records in JSON Lines"


def command(job: Job, folder: Path) -> list[str]:
    (folder / "job.json").write_text(json.dumps({"start_urls": job.start_urls, "fields": dict(job.fields)}))
    settings = {
        "CONCURRENT_REQUESTS": job.per_host,
        "CONCURRENT_REQUESTS_PER_DOMAIN": job.per_host,
        "DOWNLOAD_DELAY": 0,
        "LOG_ENABLED": False,
        "LOG_LEVEL": "ERROR",
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }
    spider = Path(__file__).with_name("spider.py")
    return [
        *(str(_python()), "-m", "scrapy", "runspider", str(spider)),
        *("-a", f"job_file={folder / 'job.json'}", "-O", str(folder / "records.jsonl")),
        *(f"--set={name}={value}" for name, value in settings.items()),
    ]


def records(folder: Path) -> list[Record]:
    return [json.loads(line) for line in (folder / "records.jsonl").read_bytes().splitlines()]


def _python() -> Path:
    return python_with("scrapy", "scrapy")

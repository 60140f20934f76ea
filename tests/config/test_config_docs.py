import re
from pathlib import Path

import msgspec
import pytest

from pdtbf.config import load_config, schema

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "section",
    [kind for kind in vars(schema).values() if isinstance(kind, type) and issubclass(kind, schema.Section)],
)
def test_every_key_is_documented(section):
    text = "".join(
        page.read_text(encoding="utf-8")
        for page in DOCS.glob("*.md")
        if page.stem in ("config", "rules", "login", "starts")
    )
    keys = [field.encode_name for field in msgspec.structs.fields(section)]
    assert [key for key in keys if not re.search(rf"`(\w+\.)?{key}[`:]", text)] == []


def test_the_examples_load(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "token")
    monkeypatch.setenv("MONGO_URI", "mongodb://db.test")
    for name in ("config.md", "storage.md"):
        (example,) = re.findall(r"```yaml\n(.*?)```", (DOCS / name).read_text(encoding="utf-8"), re.DOTALL)
        (tmp_path / "config.yaml").write_text(example, encoding="utf-8")
        assert load_config(tmp_path / "config.yaml").config.tasks[0].parse

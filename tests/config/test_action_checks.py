import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from pdtbf.render import for_browser


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("{}", "actions[0]: say what to do, with click, scroll, fill or wait_for"),
        ("{click: a, scroll: 2}", "make click and scroll separate entries"),
        ("{scroll: 2, repeat: 3}", "actions[0].repeat: only click takes repeat; the number after scroll"),
        ("{fill: input}", "say what to type"),
        ("{click: a, with: hunter22}", "actions[0].with: only fill takes with"),
        ("{click: 'a['}", "actions[0].click: 'a[' is not a valid CSS selector"),
        ("{wait_for: 'h1::text'}", "actions[0].wait_for: select an element"),
        ("{click: a, repeat: 1001}", "at most 1000"),
        ("{clik: a}", "did you mean 'click'"),
        ("click: div #more", "put the whole value in quotes"),
    ],
)
def test_a_bad_action_is_refused_at_its_line(tmp_path, pdtbf, action, said):
    task = "- task_id: a\n  start_urls: [http://127.0.0.1/]\n  parse: [{type: css, content: {title: h1}}]\n"
    (tmp_path / "config.yaml").write_text(f"tasks:\n{task}  render:\n    actions:\n    - {action}\n")
    output = pdtbf("check", status=2)
    assert "config.yaml:7: " in output and said in output and "hunter22" not in output


def test_contains_is_spelled_for_the_browser_but_not_inside_a_string():
    css = """a:contains(Load more), b:contains('a)b'), [title=":contains(x)"]"""
    assert for_browser(css) == """css=a:has-text("Load more"), b:has-text('a)b'), [title=":contains(x)"]"""


def test_the_manuals_actions_pass_check_and_the_json_schema(project, pdtbf):
    manual = (Path(__file__).parents[2] / "docs/render.md").read_text(encoding="utf-8")
    render = yaml.safe_load(re.search(r"## Actions.*?```yaml\n(.*?)```", manual, re.S)[1])["render"]
    render["actions"].append({"scroll": 3})
    project.configure("http://127.0.0.1/#/a", task={"render": render | {"hash_routes": True}})
    pdtbf("check")
    validator = Draft202012Validator(json.loads(pdtbf("schema")))
    config = yaml.safe_load((project.folder / "config.yaml").read_text())
    validator.validate(config)
    for wrong in ({"clik": "a"}, {"scroll": 0}, {"fill": "a", "with_": "b"}):
        config["tasks"][0]["render"]["actions"] = [wrong]
        assert not validator.is_valid(config)

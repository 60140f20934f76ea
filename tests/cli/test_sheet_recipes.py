"""The recipes for a spreadsheet and for broken links, followed as they are written, down to their tables."""

import re
import shlex

import openpyxl
import pytest

from tests.cli.test_guides import recipe, rows

pytestmark = pytest.mark.slow


def read(heading, written_origin, site):
    """The command's words, and then each table's rows."""
    text = recipe(heading).replace(written_origin, site.origin)
    tables = [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if "---" not in line]
        for table in re.findall(r"(?:^\|.*\n)+", text, re.M)
    ]
    return shlex.split(re.search(r"```sh\npdtbf (.*)", text)[1]), *tables


def test_a_spreadsheet_of_urls(project, serve):
    shop = serve({"/mug": "<h1>Mug</h1><p class=price>$12.50", "/pot": "<h1>Pot</h1><p class=price>$7"})
    command, given, expected = read("A spreadsheet of URLs", "https://shop.example", shop)

    def results(*flags):
        book = openpyxl.Workbook()
        for row in given:
            book.active.append(row)
        book.save(project.folder / "products.xlsx")
        project.start(*command, *flags).finish()
        sheet = openpyxl.load_workbook(project.folder / "prices.xlsx").active
        return [[str(cell or "") for cell in row[:5]] for row in sheet.values]

    assert results() == expected
    given.append(["005", shop.url("/pot")])
    expected.append(["005", shop.url("/pot"), "done", "Pot", "7"])
    assert results() == expected
    assert sorted(shop.paths) == ["/discontinued", "/mug", "/pot"]

    shop.pages["/discontinued"] = "<h1>Back</h1><p class=price>$3"
    expected[2][2:] = ["done", "Back", "3"]
    assert results("--recrawl") == expected


def test_broken_links(project, serve):
    site = serve(
        {
            "/": "<a href=install>Install</a> <a href=old>Old guide</a>",
            "/install": "<a href=/>Home</a> <a href=old#top>the guide</a> <img src=setup.png alt='Setup screen'>",
        }
    )
    command, (header, *expected) = read("Broken links", "https://docs.example", site)
    project.start(*command).finish(3)
    assert sorted([row[name] for name in header] for row in rows(project, "dead.csv")) == expected

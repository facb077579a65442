import re

import pytest
from doc_pages import ROOT, check_docstring, python_blocks, run_page

import tensorops

# docs/adapters.md needs the other libraries, so tests/adapters runs it.
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.name != "adapters.md" and python_blocks(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = tensorops.get_num_threads()
    try:
        run_page(page)
    finally:
        tensorops.set_num_threads(threads)


def test_blocks_share_a_namespace_and_other_languages_are_left(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 1\n```\n```text\nf(x) -> y\n```\n- item\n  ```python\n  y = x + 1\n  ```\n"
    )
    assert run_page(page)["y"] == 2


def test_a_failure_points_at_its_line_on_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Title\n\n```python\nx = 0\n1 / x\n```\n")
    with pytest.raises(ZeroDivisionError) as failure:
        run_page(page)
    assert (failure.traceback[-1].path, failure.traceback[-1].lineno + 1) == (page, 5)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/**/*.md")]
    links = [
        (page, *link)
        for page in pages
        for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 30
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page, path)
        assert not anchor or anchor in anchors(target), (page, path, anchor)


@pytest.mark.parametrize("name", sorted(set(tensorops.__all__) - {"__version__"}))
def test_every_public_name_has_an_example_that_runs(name):
    threads = tensorops.get_num_threads()
    try:
        check_docstring(name, getattr(tensorops, name))
    finally:
        tensorops.set_num_threads(threads)

from doc_pages import ROOT, run_page


def test_the_snippets_run():
    run_page(ROOT / "docs/adapters.md")

from playwright.sync_api import expect

from tests.browser.site import PHONE


def test_a_search_shows_code_and_can_be_shared_by_its_address(tab, make_repo):
    repo = make_repo({"ü/pool.py": "def acquire():\n" + "    wait('<b>')\n" * 14 + "    return okapi\n"})
    tab.visit("/")
    tab.follow("Search")
    tab.fill({"Query": "okapi", "Repository": repo})
    tab.button("Search").click()

    hit = tab.region("ü/pool.py:1-16")
    expect(hit.locator(".matching")).to_have_text("return okapi")
    tab.shows("Searched by words only")
    tab.page.set_viewport_size(PHONE)
    tab.page.reload()
    tab.button("Show all 16 lines").click()
    expect(hit).to_contain_text("def acquire(): wait('<b>')")
    tab.is_sound()

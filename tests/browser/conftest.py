import pytest

pytest.register_assert_rewrite("tests.browser.site")

from tests.browser.site import Site, Tab  # noqa: E402


@pytest.fixture(scope="package")
def shared_site(tmp_path_factory, dashboard, oidc):
    with Site(tmp_path_factory.mktemp("site"), oidc) as site:
        yield site


@pytest.fixture
def site(shared_site):
    """One stack for all of these tests, with a scripted model and a real OIDC provider."""
    logged = len(shared_site.stack.log())
    yield shared_site
    shared_site.settle()
    refusals = shared_site.model.refusals[:]
    shared_site.model.forget()
    shared_site.model.respond_with(None)
    assert not refusals
    assert "Traceback" not in shared_site.stack.log()[logged:], shared_site.stack.log()[logged:]


@pytest.fixture
def open_tab(browser, site):
    """A browser of its own for each call. Any error in its console that the test did not expect fails the test."""
    tabs = []

    def open_(**options):
        tabs.append(Tab(browser, site.stack.url, **options))
        return tabs[-1]

    yield open_
    for tab in tabs:
        tab.page.context.close()
    assert not [error for tab in tabs for error in tab.errors]


@pytest.fixture
def tab(open_tab, site):
    """The owner's, signed in."""
    return open_tab(storage_state=site.owner_cookies())

"""The pages, served in this process, and the Chromium that visits them."""

from contextlib import contextmanager
from datetime import timedelta

from playwright.sync_api import expect, sync_playwright

from endorank.access.roles import User
from endorank.access.sessions import Sessions
from endorank.links import pages_url, sign_in_link
from endorank.web.server import WebServer
from support.servers import program

PATIENCE_MS = 60_000
LAPTOP = {"width": 1366, "height": 768}

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


class Site:
    """On leaving, it fails if a script threw or a page broke the content security policy."""

    def __init__(self, platform, browser):
        self.platform, self.url = platform, pages_url(platform.settings)
        self._browser, self._contexts, self._faults = browser, [], []
        self.start()

    def start(self):
        self._server = WebServer(self.platform)

    def stop(self):
        self._server.stop()

    def link(self, name, path="/"):
        secret = Sessions(self.platform.database).link(name, timedelta(hours=1), "admin")
        return sign_in_link(self.platform.settings, secret, path)

    def stranger(self, **options):
        """A page in a browser of its own."""
        context = self._browser.new_context(**{"base_url": self.url, "viewport": LAPTOP} | options)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda thrown: self._faults.append(thrown.error))
        context.on("console", lambda line: "Security Policy" in line.text and self._faults.append(line.text))
        self._contexts.append(context)
        return context.new_page()

    def visit(self, path, name="admin", role=None, **options):
        """With a role, the user is added first."""
        if role:
            self.platform.users.add(User(name=name, role=role), "admin")
        return sign_in(self.stranger(**options), self.link(name, path))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for context in self._contexts:
            context.close()
        self.stop()
        assert not self._faults


def sign_in(page, link):
    page.goto(link, wait_until="commit")
    page.wait_for_url(lambda url: "/sign-in" not in url)
    return page


def question_on(page):
    """The id of the question, once it is painted."""
    source = page.locator("#stage[data-state=ready] img").first.get_attribute("src")
    return int(source.split("/")[3])

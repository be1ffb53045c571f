"""A real Chromium, and the console as a person handles it. Nothing here waits a fixed time."""

import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
# A page's own file, or an operation: so no id and no question is ever part of one.
PLAIN_PATH = r"/(console/([a-z]+\.(js|css|svg))?|(console/api|v1)/[a-z_]+)?"
# Chromium has errands of its own, which a page's list of requests does not show.
LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)


@pytest.fixture
def page(browser):
    """In any test, no script fails, no text runs, and no request leaves or names anyone."""
    with browser.new_context(locale="en-GB", timezone_id="America/Los_Angeles") as context:
        context.set_default_timeout(PATIENCE_MS)
        page, requests, problems = context.new_page(), [], []
        context.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda it: it.type == "error" and problems.append(it.text))
        yield page
        assert [it for it in problems if not it.startswith("Failed to load resource")] == []
        assert page.evaluate("window.ran") is None
        origin = re.escape(page.evaluate("location.origin"))
        assert [it for it in requests if not re.fullmatch(origin + PLAIN_PATH, it)] == []


# Between `hold` and `release`, the answer to the next call of an operation is kept from the page.
_HOLD = """(operation) => {
  const plain = fetch;
  const released = new Promise((resolve) => (window.release = resolve));
  window.arrived = new Promise((arrive) => {
    window.fetch = async (path, request) => {
      if (!path.endsWith(`/${operation}`)) return plain(path, request);
      window.fetch = plain;
      const answer = await plain(path, request);
      const { ok, status } = answer;
      const body = await answer.json();
      arrive();
      await released;
      return { ok, status, json: async () => body };
    };
  });
}"""
# All that the answer sets off without a further call is done before the next task.
_RELEASE = "() => new Promise((done) => { release(); setTimeout(done); })"


class Console:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.main = page.get_by_role("main")
        self.title = page.get_by_role("heading", level=1)
        self.drawer = page.get_by_role("dialog", name="Memory")
        self.prompt = page.locator("dialog.prompt")
        self.menu = page.get_by_role("navigation", name="Menu").get_by_role("link")

    def sign_in(self, key):
        if not self.page.url.startswith(self.url):
            self.page.goto(self.url)
        self.enter("API key", key.secret)
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()

    def go(self, title, **details):
        self.page.goto(
            f"{self.url}/console/#{title.lower().replace(' ', '-')}?{urlencode(details)}"
        )

    def open(self, title, user_id=None):
        self.go(title, **({"user_id": user_id} if user_id else {}))
        expect(self.page).not_to_have_url(re.compile("user_id="))
        self.is_at(title)

    def follow(self, title):
        self.menu.get_by_text(title).click()
        self.is_at(title)

    def is_at(self, title):
        expect(self.title).to_have_text(title)
        self.settle()

    def settle(self):
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).first.click()

    def enter(self, label, text):
        self.page.get_by_label(label).fill(text)
        self.page.keyboard.press("Enter")

    def confirm(self, name, typed=None):
        if typed:
            self.prompt.get_by_role("textbox").fill(typed)
        self.click(name, self.prompt)

    def recall(self, question):
        self.enter("Question", question)
        self.settle()

    def shows(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    @contextmanager
    def slow(self, operation, cause):
        """The owner answers the call that `cause` makes, but the page hears after the block."""
        self.page.evaluate(_HOLD, operation)
        cause()
        self.page.evaluate("arrived")
        yield
        self.page.evaluate(_RELEASE)

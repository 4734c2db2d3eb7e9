"""Firefox, with those methods of Playwright's page that the tests of both browsers use.

Playwright drives only its own build of Firefox, and Marionette drives the one that users have.
"""

import base64
import shutil
import socket
from contextlib import contextmanager
from types import SimpleNamespace

from marionette_driver import Wait
from marionette_driver.marionette import Marionette

from support.commands import skip_unless


@contextmanager
def running(folder):
    """A headless Firefox, which keeps its profile and its downloads in the folder."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    skip_unless(program, "needs Firefox on the PATH")
    preferences = {"browser.download.dir": str(folder), "browser.download.folderList": 2}
    preferences |= {"browser.download.alwaysOpenPanel": False, "network.dns.disabled": True}
    driver = Marionette(
        bin=program,
        headless=True,
        port=free_port(),
        prefs=preferences,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
    )
    try:
        driver.start_session()
        yield FirefoxPage(driver, folder)
    finally:
        driver.cleanup()
        driver.instance = None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class FirefoxPage:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads
        self.goto, self.go_back, self.reload = driver.navigate, driver.go_back, driver.refresh
        self.mouse = SimpleNamespace(move=self._move)

    def open(self, path, width=1200):
        self.goto("about:blank")
        self.driver.set_window_rect(width=width, height=1000)
        self.goto(path.resolve().as_uri())
        return self

    def evaluate(self, expression):
        return self.driver.execute_script(f"return ({expression})", sandbox=None)

    def eval_on_selector_all(self, selector, function):
        return self.evaluate(f"({function})([...document.querySelectorAll({selector!r})])")

    def inner_text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def pdf(self):
        return base64.b64decode(self.driver._send_message("WebDriver:Print", {}, key="value"))

    def download(self, name):
        self.click(f'a[download="{name}"]')
        path = self.downloads / name
        Wait(self.driver, timeout=30).until(lambda _: path.exists() and path.stat().st_size)
        return path

    def _move(self, x, y):
        pointer = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        pointer.pointer_move(x, y).perform()

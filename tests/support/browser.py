"""A headless browser, for the tests of pages. It is Chromium, or with HMLTC_TEST_BROWSER=firefox, Firefox."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from selenium_axe_python import Axe

_PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
_CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
# With a proxy that is nowhere, and no look-ups of its own, Firefox can reach only loopback.
_FIREFOX_PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": 0,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": 0,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
NAME = os.environ.get("HMLTC_TEST_BROWSER", "chromium")


def missing_programs():
    return [program for program in _PROGRAMS[NAME] if not shutil.which(program)]


def start(profile):
    # With the driver named, Selenium does not go looking for one to download.
    program, driver = map(shutil.which, _PROGRAMS[NAME])
    if NAME == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = program
        options.enable_bidi = True
        options.add_argument("-headless")
        for name, value in _FIREFOX_PREFERENCES.items():
            options.set_preference(name, value)
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*_CHROMIUM_FLAGS.split(), *as_root, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """A page at `url`, as a person uses it. Each action waits until the page is no longer busy."""

    def __init__(self, browser, url):
        self.browser = browser
        self.url = url
        self.resize(1280, 800)
        self.script_errors()

    def open(self, query=""):
        self.browser.get(self.url + query)
        self.settle()
        return self

    def resize(self, width, height):
        """A window cannot be as narrow as a phone, so this sets the size of what is inside it."""
        if NAME == "firefox":
            viewport = {"width": width, "height": height}
            self.browser.browsing_context.set_viewport(self.browser.current_window_handle, viewport)
        else:
            metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def wait(self, condition):
        return WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def settle(self):
        self.wait(lambda: self.run("return document.body.ariaBusy") != "true")

    def press(self, *keys, holding=None):
        actions = ActionChains(self.browser, duration=0)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding)
        else:
            actions.send_keys(*keys)
        actions.perform()
        self.settle()

    def find(self, selector, text=None):
        script = """return [...document.querySelectorAll(arguments[0])].find(
            (found) => found.checkVisibility() && (!arguments[1] || found.textContent === arguments[1]))"""
        return self.wait(lambda: self.run(script, selector, text))

    def click(self, selector, text=None):
        self.find(selector, text).click()
        self.settle()

    def select(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)
        self.settle()

    def texts(self, selector):
        """Of the elements that are not hidden, with their spaces as they show."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility()).map((found) => found.textContent)"""
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def text(self, selector):
        return "".join(self.texts(selector))

    def in_view(self, selector):
        """How many of these elements show from top to bottom, with no scrolling and nothing over them."""
        script = """return [...document.querySelectorAll(arguments[0])].filter((found) => {
            const box = found.getClientRects()[0];
            const showsAt = (y) => found.contains(document.elementFromPoint(box.x + box.width / 2, y));
            return box && showsAt(box.top + 2) && showsAt(box.bottom - 2);
        }).length"""
        return self.run(script, selector)

    def script_errors(self):
        """Since the last call. Firefox's driver does not tell of them."""
        logged = self.browser.get_log("browser") if NAME == "chromium" else []
        return [
            each["message"] for each in logged if each["level"] == "SEVERE" and each["source"] != "network"
        ]

    def check(self):
        """The page fits its window, loads nothing from elsewhere, has had no error, and passes axe."""
        assert self.run("return document.documentElement.scrollWidth <= innerWidth")
        loaded = self.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert [address for address in loaded if not address.startswith(self.url)] == []
        assert self.script_errors() == []
        axe = Axe(self.browser)
        if not self.run("return Boolean(window.axe)"):
            axe.inject()
        violations = axe.run(options={"preload": 0, "resultTypes": ["violations"]})["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in violations
        ] == []

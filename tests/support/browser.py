"""Headless Chromium, which can reach nothing but this machine."""

from contextlib import contextmanager

from selenium import webdriver

from tests.support.servers import find, wait_until

_HOW = "apt-get install chromium chromium-driver"
_FLAGS = (
    "--headless",
    "--no-sandbox",  # it refuses to run as root otherwise
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1000",
)
DRAWN = "document.querySelector('main') && !document.querySelector('[data-figure]')"


class Browser(webdriver.Chrome):
    def open(self, url):
        """Returns once every chart is drawn."""
        self.get(url)
        self.wait_for(DRAWN)

    def value(self, expression):
        return self.execute_script(f"return {expression}")

    def wait_for(self, expression):
        return wait_until(lambda: self.value(expression), lambda: f"{expression}; {self.complaints()}", 30)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent.trim())"
        return self.execute_script(script, selector)

    def traces(self, chart):
        """What Plotly has drawn in that section."""
        return self.wait_for(f"document.querySelector('#{chart} .chart')?.data")

    def complaints(self):
        """The errors since the last call: of scripts, of requests, and breaches of the content security policy."""
        return [entry["message"] for entry in self.get_log("browser") if entry["level"] == "SEVERE"]


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = find("chromium", _HOW)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS:
        options.add_argument(flag)
    with Browser(options, webdriver.ChromeService(find("chromedriver", _HOW))) as browser:
        yield browser

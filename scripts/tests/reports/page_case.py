"""What the tests of pages share: a browser, and a check that no page logs an error or uses the network."""

import tempfile
import unittest
from pathlib import Path

from browser import Browser
from program import shardplan


class PageCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        cls.browser = Browser(cls.folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def open(self, *arguments, text=""):
        page = self.folder / "page.html"
        shardplan(*arguments, "--emit", "html", "-o", page, text=text)
        self.browser.resize(1400)
        self.browser.open(page)
        return self.browser

    def tearDown(self):
        self.assertEqual(
            self.browser.heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"), []
        )
        requests = [each["request"]["url"] for each in self.browser.heard("Network.requestWillBeSent")]
        self.assertEqual(requests, [(self.folder / "page.html").as_uri()])

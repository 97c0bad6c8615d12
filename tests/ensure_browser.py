"""Makes sure that the browser tests have a Chromium: the PATH's, Debian's or Playwright's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from wordfold.report.figures import find_browser


def browser_path():
    if found := find_browser():
        return found
    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
    return own if Path(own).exists() else None


if __name__ == "__main__":
    if not browser_path() and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"])
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"])
    if not browser_path():
        subprocess.run([sys.executable, "-m", "playwright", "install", "--with-deps", "chromium"])
    if not browser_path():
        sys.exit("No Chromium could be installed. Install one, or name it in WORDFOLD_BROWSER.")

"""Makes a checkout's `demo` folder importable as `wordfold.demo`, which is its name in the wheel.

In the wheel that folder is a real subpackage, and Python prefers it to this file.
"""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parents[1] / "demo")]

"""What `import wordfold` gives."""

import subprocess
import sys


def test_the_core_imports_no_page_library():
    code = "import sys, wordfold.compare.service\n"
    code += "sys.exit(bool({'gradio', 'plotly'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""What a Space runs: the same as `wordfold serve`."""

import sys

from wordfold import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))

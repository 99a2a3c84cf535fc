"""python -m fastops"""

import sys

from fastops.cli import main

if __name__ == "__main__":
    sys.exit(main())

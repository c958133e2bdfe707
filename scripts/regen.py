"""Write the mirrors and the bindings that [tool.pyschema] lists. `make regen` runs this."""

import os
import sys
from pathlib import Path

from pyschema.cli import main

if __name__ == "__main__":
    os.chdir(Path(__file__).resolve().parents[1])
    main(["generate", *sys.argv[1:]], prog_name="pyschema")

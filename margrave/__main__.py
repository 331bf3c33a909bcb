"""``python -m margrave``."""

from margrave.cli.main import main

main(prog_name="margrave")

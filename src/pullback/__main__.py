"""`python -m pullback`."""

from ._cli.app import main

main()

"""`python -m gnl`."""

from gnl.cli import main

if __name__ == "__main__":
    main()

"""`python -m bmmtools_cli`, for where the `bmmtools` command is not on the PATH."""

from bmmtools_cli.cli.main import main

if __name__ == "__main__":
    main()

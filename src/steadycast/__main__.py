"""Run the command line as `python -m steadycast`."""

from steadycast.cli.main import main

if __name__ == "__main__":
    main()

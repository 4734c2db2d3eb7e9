"""`python -m rarescore` is the same as `rarescore`."""

from rarescore.cli import launch

if __name__ == "__main__":
    launch()

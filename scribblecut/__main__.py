"""`python -m scribblecut` is the `scribblecut` command."""

from scribblecut.cli import main

if __name__ == "__main__":
    main()

"""`python -m hmltc`."""

from hmltc.cli import main

if __name__ == "__main__":
    main()

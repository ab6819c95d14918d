"""What spark-submit runs: the command line, with the job's arguments."""

from hmltc.cli import main

main()

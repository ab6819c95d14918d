"""What spark-submit and `ray job submit` run: the command line, with the job's arguments."""

from hmltc.cli import main

main()

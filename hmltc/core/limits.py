"""The limits on rankings and thresholds. They stand apart from `decisions` so that `--help` can quote them."""

RANKING_LENGTH = 5  # unless a limit is given
LONGEST_RANKING = 20  # that the scores in an index serve
FLOOR = 0.02  # the lowest threshold that kept scores serve
LARGE_VOCABULARY = (
    10_000  # From this many topics, the ranking's measures say more than micro-F1 with ancestors.
)
USUAL_PRECISIONS = (0.7, 0.8, 0.9, 0.95)  # for which `train` and `evaluate` say what a model accepts

"""Why a model gives a paper its topics."""

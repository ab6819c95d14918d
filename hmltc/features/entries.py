"""Moved to `csr` and `topk`."""

from hmltc.features.csr import *  # noqa: F403
from hmltc.features.topk import top_k as keep_best  # noqa: F401

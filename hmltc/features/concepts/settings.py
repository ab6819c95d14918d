"""What `hmltc concepts --set` can change."""

from pydantic import Field

from hmltc.core.settings import Settings


class ConceptSettings(Settings):
    min_papers: int | None = Field(None, ge=1)  # by the size of the corpus, if not given
    min_quality: float = Field(0.2, ge=0, le=1)
    sampled_papers: int = Field(250_000, ge=1)  # that are searched for candidates
    max_concepts: int = Field(50_000, ge=1, le=1_000_000)
    concepts_per_paper: int = Field(28, ge=2, le=500)
    pairs_per_concept: int = Field(100, ge=1)
    dimensions: int = Field(128, ge=1, le=1024)

    @property
    def max_candidates(self) -> int:
        return max(50_000, 3 * self.max_concepts)

    def support(self, papers: int) -> int:
        """The papers that must have a phrase: 1 of 10, 3 of 200, and HierCon's 10 from about 25,000 on."""
        if self.min_papers is not None:
            return self.min_papers
        by_size = int(0.77 * papers**0.25 + 0.4)
        return min(10, max(1, by_size))

    def pair_support(self, papers: int) -> int:
        """Pairs seen once are most of the pairs, and only a small corpus needs them."""
        return 1 if papers < 5000 else 2

"""List what a collection is about that its model or taxonomy lacks."""

from typing import TYPE_CHECKING

from hmltc.cli.terminal import Printer, counted

if TYPE_CHECKING:
    from hmltc.web.discovery.results import Theme, ThemesResult

_CONCEPTS_SHOWN = 8
_PAPERS_SHOWN = 3


def show(result: "ThemesResult", out: Printer) -> None:
    papers = counted(result["papers"], "paper")
    is_sampled = result["sampled"] < result["papers"]
    if is_sampled:
        papers = f"a sample of {result['sampled']:,} of {papers}"
    if not result["themes"]:
        out.line(f"In {papers}, no theme stands out that the model or the taxonomy lacks.")
        return
    out.line(f"{counted(len(result['themes']), 'theme')} in {papers}:")
    for number, theme in enumerate(result["themes"], 1):
        count = f"{'about ' if is_sampled else ''}{counted(theme['papers'], 'paper')}"
        out.line(f"\n{number}. {theme['name']}: {count} ({theme['share']:.1%})")
        _show_theme(theme, result["confidence"], out)
    out.line("\nThe index's next report will show these too.")


def _show_theme(theme: "Theme", overall_confidence: float, out: Printer) -> None:
    concepts = (
        f"{concept['name']} ({concept['papers']:,})" for concept in theme["concepts"][:_CONCEPTS_SHOWN]
    )
    out.line(f"   Concepts: {', '.join(concepts)}")
    signs = f"confidence {theme['confidence']:.2f} against {overall_confidence:.2f} overall"
    if theme["novelty"]:
        signs += f"; {theme['novelty']:.0%} of its concepts' use is new since training"
    out.line(f"   Signs: {signs}")
    nearest = (f"{topic['name']} ({topic['id']}) {topic['share']:.0%}" for topic in theme["nearest_topics"])
    out.line(f"   Nearest topics: {'; '.join(nearest) or 'none'}")
    if theme["named_topics"]:
        named = (f"{topic['name']} ({topic['id']})" for topic in theme["named_topics"])
        out.line(f"   The taxonomy already names: {'; '.join(named)}")
    for paper in theme["examples"][:_PAPERS_SHOWN]:
        out.line(f"   · {paper['title']} ({paper['id']})")

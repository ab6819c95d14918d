"""What mined concepts add to `fast`: dev F1 on arxiv-acm over three seeds, and the cost in speed."""

from statistics import mean, stdev

from measure import arguments, cpu_seconds, print_table, work_in

import hmltc


def row(recipe: str, papers: hmltc.Papers) -> dict[str, str]:
    concepts = "concepts" if recipe == "fast-concepts" else None
    options = {"out": recipe, "recipe": recipe, "concepts": concepts, "local": True}
    runs = [hmltc.train("corpus", settings={"seed": seed}, **options)["dev"] for seed in range(3)]
    values = {key: [100 * run[key] for run in runs] for key in ("micro_f1", "macro_f1")}
    figures = {key: f"{mean(found):.1f} ± {stdev(found):.1f}" for key, found in values.items()}
    model = hmltc.load(recipe)
    speed = len(papers) / cpu_seconds(lambda: model.predict(papers))
    return {"Recipe": recipe} | figures | {"Papers per CPU second": f"{speed:,.0f}"}


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    work_in(options.work / "concept-inputs")
    train, dev, taxonomy = (
        options.data / "arxiv-acm" / n for n in ("train.parquet", "dev.parquet", "taxonomy.tsv")
    )
    hmltc.prepare(train, dev=dev, taxonomy=taxonomy, out="corpus", reuse=True)
    hmltc.mine_concepts("corpus", out="concepts", reuse=True)
    print_table(row(recipe, hmltc.read(train)) for recipe in ("fast", "fast-concepts"))

"""Training `wide` in this process, without Spark or MLflow."""

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.models.base import Training
from hmltc.models.catalogue import make_recipe
from hmltc.models.classifier.tuning import build_classifier, dev_sample
from hmltc.models.plan import LocalRunner
from support.corpora import write_corpus


def fit_wide(folder, taxonomy, train, dev=(), runner=None, **settings):
    """The classifier and its recipe's details, from papers as dicts. Their ids are made up."""
    splits = {
        name: Papers.from_dicts({"id": f"{name}{number}"} | row for number, row in enumerate(rows))
        for name, rows in {"train": train, "dev": dev}.items()
    }
    corpus = write_corpus(folder / "corpus", taxonomy, **splits)
    work = Location.of(folder / "work")
    fitted = make_recipe("wide", settings).fit(
        Training(corpus, runner or LocalRunner(work), work, concepts=None)
    )
    return build_classifier(fitted, taxonomy, dev_sample(fitted, taxonomy))[0], fitted.details

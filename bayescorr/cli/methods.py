"""The report's methods, in a sentence for each step that was run."""

from collections.abc import Iterator

from bayescorr.cli.study import COMPARED_HUBS, SHUFFLES, STABILITY_REPEATS, Study
from bayescorr.messages import counted
from bayescorr.plots.style import STRENGTH_NAMES
from bayescorr.posteriors.base import Forecasts

NORMALISATIONS = {
    "counts": "Counts were brought to a common sequencing depth and logged, with rare variables "
    "thinned or left out (bayescorr's normalize_counts).",
    "intensities": "Intensities were logged, zeros were taken as missing, and each sample's "
    "loading was removed by a median polish.",
}


def methods(study: Study) -> list[str]:
    """From the data to the last analysis."""
    return [*_model(study), *_analyses(study)]


def _model(study: Study) -> Iterator[str]:
    query = study.query
    if study.normalised:
        yield NORMALISATIONS[study.normalised]
    yield from query.posterior.methods()
    if study.other_level:
        yield "Each subject had a random effect on every variable, with a network of its own."
    if study.lagged is not None:
        yield (
            "Successive occasions followed a vector autoregression that was common to all "
            "subjects, with a spike-and-slab prior on each effect."
        )
    chains, draws = query.posterior.draw_shape
    yield f"The sampler kept {counted(chains, 'chain')} of {draws:,} draws."
    measure = STRENGTH_NAMES[query.posterior.strength]
    yield (
        f"A pair was called an edge if its {measure} was more probably than not beyond "
        f"{query.strength:g} in one direction, at a Bayesian false discovery rate of {query.fdr:g}."
    )


def _analyses(study: Study) -> Iterator[str]:
    how, repeats = "the Louvain method", "networks drawn with each pair's probability"
    if study.query.dense_network and study.query.posterior.rows.supports("modules"):
        how, repeats = "clustering around eigengenes", "bootstrap samples"
    yield (
        f"Modules were found by {how}. A variable's stability is the mean Jaccard overlap of its "
        f"module with the one that it has in {STABILITY_REPEATS} {repeats}."
    )
    if study.module_traits is not None:
        yield (
            "Each module's eigengene, its first principal component, was correlated with each "
            "trait, with Benjamini and Hochberg's correction among the modules of one trait."
        )
    both = study.comparison
    if both:
        pairs = "the pairs"
        if len(study.nodes) > COMPARED_HUBS and len(both.pairs) < study.query.posterior.pair_count:
            pairs += " among the most connected variables"
        samples = "the samples within subjects" if study.paired else "the samples"
        yield (
            f"The same model was fitted to each of the groups {' and '.join(both.sizes)}. The "
            f"changes of {pairs} were shrunk by a hierarchy of their own, and were called if "
            "probably beyond 0.1. Whether the networks differ at all, and in their global "
            f"strength, was tested by {SHUFFLES} permutations of {samples}."
        )
    if study.replication is not None:
        yield (
            "An edge replicated if the second study had the same sign at a one-sided 5%, and a "
            "module was preserved if its members correlated more there than random sets of "
            "variables."
        )
    if study.plan is not None:
        yield (
            "The edges of new studies were forecast from the posterior of the parent distribution."
            if isinstance(study.query.posterior, Forecasts)
            else "New studies were simulated from the posterior, and fitted with short chains."
        )

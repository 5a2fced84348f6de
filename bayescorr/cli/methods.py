"""The report's methods, in a sentence for each step that was run."""

from collections.abc import Iterator

from bayescorr.cli.study import COMPARED_HUBS, SHUFFLES, STABILITY_REPEATS, Study
from bayescorr.messages import counted
from bayescorr.plots.style import STRENGTH_NAMES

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
    query, factors = study.query, study.verdict.factors
    settings, measure = query.posterior.settings, STRENGTH_NAMES[query.posterior.strength]
    if study.normalised:
        yield NORMALISATIONS[study.normalised]
    if settings["model"] == "hierarchy":
        parent = "a normal" if settings["parent"] == "normal" else "a mixture of normals as the"
        removed = f", after removing {counted(factors, 'hidden factor')}" * bool(factors)
        yield (
            f"The {measure}s were estimated with an exchangeable Bayesian hierarchy on their "
            f"Fisher transforms, after Zhu and Hero (2007), with {parent} parent "
            f"distribution{removed}."
        )
    else:
        where = "the triangular factor of " * (settings["zeros"] == "L")
        yield (
            "Direct dependencies were estimated with a Bayesian graphical model, after the "
            f"selection prior of Mukhopadhyay and Dass (2009), with exact zeros in {where}the "
            "inverse correlation matrix and a learned probability of a link."
        )
        if settings["eta"] is None:
            yield "The prior of a link's size was a learned mixture of a normal and a uniform."
        if factors:
            yield f"The model had {counted(factors, 'hidden factor')} beside the graph."
        if named := settings.get("named"):
            yield f"The prior probability of a link was given for {counted(len(named), 'pair')}."
        if listed := settings.get("listed"):
            yield f"The prior odds of a list of {counted(len(listed), 'pair')} were learned."
    if study.other_level:
        yield "Each subject had a random effect on every variable, with a network of its own."
    if study.lagged is not None:
        yield (
            "Successive occasions followed a vector autoregression that was common to all "
            "subjects, with a spike-and-slab prior on each effect."
        )
    sizes = query.posterior.fit["posterior"].sizes
    yield f"The sampler kept {counted(sizes['chain'], 'chain')} of {sizes['draw']:,} draws."
    yield (
        f"A pair was called an edge if its {measure} was more probably than not beyond "
        f"{query.strength:g} in one direction, at a Bayesian false discovery rate of {query.fdr:g}."
    )


def _analyses(study: Study) -> Iterator[str]:
    how, repeats = "the Louvain method", "networks drawn with each pair's probability"
    if study.query.dense_network and len(study.query.posterior.table.samples):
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
    if both := study.comparison:
        some = len(both.pairs) < study.query.posterior.pair_count * (
            len(study.nodes) > COMPARED_HUBS
        )
        yield (
            f"The same model was fitted to each of the groups {' and '.join(both.sizes)}. The "
            f"changes of the pairs{' among the most connected variables' * some} were shrunk by a "
            "hierarchy of their own, and were called if probably beyond 0.1. Whether the "
            f"networks differ at all was tested by {SHUFFLES} permutations of the "
            f"samples{' within subjects' * study.paired}."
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
            if study.query.posterior.settings["model"] == "hierarchy"
            else "New studies were simulated from the posterior, and fitted with short chains."
        )

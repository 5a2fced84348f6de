"""What an analysis may ask of a fit's rows, and what each analysis does ask."""

from enum import Enum


class Operation(Enum):
    """Each value completes the sentence "This analysis needs ..."."""

    CORRELATE = "the variables' sample correlations"
    SCORE_SAMPLES = "a score for each of the samples themselves"
    SUBSAMPLE = "subsets of the samples that correlate as the network does"
    ESTIMATE = "each pair's estimate before shrinkage"
    PAIR_SAMPLES = "one row for each subject"
    ENCODE = "to read a second table as it read the first"
    PREDICT = "the distribution of each cell given the rest of its row"
    SCALE = "the variables' own scales"
    LOG_LIKELIHOOD = "the density of each sample"
    SIMULATE = "to simulate the table"
    FORECAST = "to simulate a study of another size"


NEEDS = {
    "modules": (Operation.CORRELATE,),
    "preservation": (Operation.CORRELATE, Operation.ESTIMATE),
    "eigengenes": (Operation.SCORE_SAMPLES,),
    "module_traits": (Operation.SCORE_SAMPLES,),
    "bagged_ranks": (Operation.SUBSAMPLE,),
    "differences": (Operation.ESTIMATE,),
    "difference_test": (Operation.ESTIMATE,),
    "module_differences": (Operation.ESTIMATE,),
    "paired=True": (Operation.PAIR_SAMPLES,),
    "replication": (Operation.ESTIMATE,),
    "A second table": (Operation.ENCODE,),
    "predict": (Operation.PREDICT,),
    "covariance_matrix": (Operation.SCALE,),
    "held_out": (Operation.LOG_LIKELIHOOD,),
    "A replicated table": (Operation.SIMULATE,),
    "plan": (Operation.FORECAST,),
}

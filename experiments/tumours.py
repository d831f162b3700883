"""Score the exact posterior on the tumours, by prior scale and by number of genes.

Run ``python -m experiments.tumours``; it takes about four minutes. The training
tumours are separable, so the sampler's paths are long and amplify rounding error:
another processor gives other digits, within the sampling error.
"""

import pandas as pd
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm.auto import tqdm

from niceneuron.datasets import load_khan
from niceneuron.datasets.loaders import RESULTS
from niceneuron.softmax import SoftmaxRegression

SCALES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
GENES = (100, 2308)
# The parameters of softmax/votes-and-tumours, which are stored with the results.
FOLDS, COMPONENTS, SEED = 5, 10, 0


def score_scale(train: pd.DataFrame, scale: float) -> dict[str, float]:
    """Return the log loss over the folds, and the worst signs of mixing."""
    model = make_pipeline(
        StandardScaler(),
        PCA(COMPONENTS, svd_solver="full"),
        SoftmaxRegression.infer_net(scale, symmetric=True, inference="mcmc"),
    )
    found = cross_validate(
        model,
        train.filter(regex="^V").to_numpy(),
        train["tumour"].to_numpy(),
        cv=StratifiedKFold(FOLDS, shuffle=True, random_state=SEED),
        scoring="neg_log_loss",
        return_estimator=True,
    )
    return {
        "scale": scale,
        "loss": -found["test_score"].mean(),
        "r_hat": max(fit[-1].r_hat_ for fit in found["estimator"]),
        "ess": min(fit[-1].ess_ for fit in found["estimator"]),
    }


def score_genes(tumours: pd.DataFrame, genes: int) -> dict[str, float]:
    """Return the results on the test tumours, and the signs of mixing."""
    X, y = tumours.filter(regex="^V").to_numpy(), tumours["tumour"].to_numpy()
    test = (tumours["split"] == "test").to_numpy()
    sampler = SoftmaxRegression.infer_net(symmetric=True, inference="mcmc")
    model = make_pipeline(SelectKBest(k=genes), StandardScaler(), sampler)
    model.fit(X[~test], y[~test])
    return {
        "genes": genes,
        "right": (model.predict(X[test]) == y[test]).sum(),
        "loss": log_loss(y[test], model.predict_proba(X[test])),
        "r_hat": sampler.r_hat_,
        "ess": sampler.ess_,
    }


def main() -> None:
    """Run both studies and write their tables."""
    tumours = load_khan()
    train = tumours.query("split == 'train'")
    priors = pd.DataFrame([score_scale(train, scale) for scale in tqdm(SCALES)])
    priors = priors.assign(folds=FOLDS, components=COMPONENTS, seed=SEED)
    priors.round(3).to_csv(RESULTS / "tumour_priors.csv", index=False)
    tests = pd.DataFrame([score_genes(tumours, genes) for genes in tqdm(GENES)])
    tests.round(3).to_csv(RESULTS / "tumour_tests.csv", index=False)


if __name__ == "__main__":
    main()

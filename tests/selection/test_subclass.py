from sklearn.datasets import load_iris

from boxkernel import KernelRidgeClassifier, KernelSearchCV


class Centring(KernelSearchCV):
    def fit(self, X, y):
        self.mean_ = X.mean(axis=0)
        return super().fit(X - self.mean_, y)


def test_a_fit_keeps_a_subclasss_attributes_and_drops_its_own_stale_ones():
    X, y = load_iris(return_X_y=True)
    search = Centring(KernelRidgeClassifier(), {"alpha": [1.0]}, cv=2).fit(X, y)
    assert list(search.mean_) == list(X.mean(axis=0))
    search.set_params(refit=False, scoring=["accuracy", "f1_macro"]).fit(X, y)
    fitted = {name for name in vars(search) if name.endswith("_")}
    assert fitted == {"mean_", "cv_results_", "n_splits_", "multimetric_", "scorer_"}

# The public names. Editors read this list, and the package loads each name from it on first use.

from . import plots as plots
from . import svm as svm
from .auto.box.estimator import AutoBoxClassifier as AutoBoxClassifier
from .auto.estimators import AutoKernelClassifier as AutoKernelClassifier
from .auto.forecaster import AutoKernelForecaster as AutoKernelForecaster
from .auto.metric_learner import MetricLearner as MetricLearner
from .auto.regressor import AutoKernelRegressor as AutoKernelRegressor
from .estimators.adaptive_ridge import AdaptiveRidgeRegressor as AdaptiveRidgeRegressor
from .estimators.box import BoxKernelClassifier as BoxKernelClassifier
from .estimators.encoder import TableEncoder as TableEncoder
from .estimators.lasso import KernelLassoClassifier as KernelLassoClassifier
from .estimators.lasso import KernelLassoRegressor as KernelLassoRegressor
from .estimators.ridge import KernelRidgeClassifier as KernelRidgeClassifier
from .estimators.ridge import KernelRidgeRegressor as KernelRidgeRegressor
from .estimators.ridge import LeastSquaresSVMClassifier as LeastSquaresSVMClassifier
from .estimators.rvm import RelevanceVectorClassifier as RelevanceVectorClassifier
from .estimators.rvm import RelevanceVectorRegressor as RelevanceVectorRegressor
from .estimators.svm import NuSupportVectorClassifier as NuSupportVectorClassifier
from .estimators.svm import SupportVectorClassifier as SupportVectorClassifier
from .estimators.svm import SupportVectorRegressor as SupportVectorRegressor
from .explanation.explanation import explain as explain
from .export import to_onnx as to_onnx
from .kernels.callables import BatchMetric as BatchMetric
from .kernels.diagnosis import diagnose as diagnose
from .persistence.model_file import load as load
from .persistence.model_file import save as save
from .readers.notes import TableWarning as TableWarning
from .selection.search import KernelSearchCV as KernelSearchCV

__version__: str

"""The five kernel classes of `sklearn.svm`, on this library's solver.

They take the same arguments and have the same methods and fitted attributes, and add `gap_`.
"""

from boxkernel.estimators.drop_in.classifiers import SVC, NuSVC
from boxkernel.estimators.drop_in.one_machine import SVR, NuSVR, OneClassSVM

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]

"""The SVMs in the words and layout of `sklearn.svm`. `boxkernel.svm` is their public home."""

"""The tasks of the exact SVM solve."""

"""Evaluation protocols, and the training and holdout splits that they define."""

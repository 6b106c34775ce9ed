"""Figures that explain a committee's predictions in terms of the data set's columns."""

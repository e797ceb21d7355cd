"""Evaluation and calibration of a bundle, through the pipeline that drives."""

"""Measuring a judge against people. Only the fitting modules need numpy; loading and applying a result does not."""

from judgekit.calibration.records import Calibration, CriterionCalibration

__all__ = ["Calibration", "CriterionCalibration"]

"""Where a vessel was at one instant, from its reports before and after."""

import math
from typing import NamedTuple

import numpy as np

from hullsight.ais.reports import Report, Vessel
from hullsight.core.earth import KNOT_M_S, east_north_m, moved
from hullsight.core.geometry import Floats

# Below this a vessel is at rest, and its course is noise.
_UNDER_WAY_KN = 0.5
# Dead reckoning errs by this fraction of the distance run, and drifts by this much besides.
_RECKONING_FRACTION, _DRIFT_M_S = 0.1, 0.03
_UNKNOWN_SPEED_M_S = 2.0


class Fix(NamedTuple):
    mmsi: int
    lonlat: Floats
    uncertainty_m: float
    # How far the nearest report is from the instant.
    age_s: float


def fix_at(time_s: float, before: Report | None, after: Report | None, vessel: Vessel) -> Fix:
    """The middle of the hull. With reports on both sides, each counts by its nearness in time."""
    reports = [report for report in (before, after) if report]
    nearest = min(reports, key=lambda report: abs(report.time_s - time_s))
    origin = np.array([nearest.lon, nearest.lat])
    positions = east_north_m(origin, np.array([[report.lon, report.lat] for report in reports]))
    span_s = reports[-1].time_s - reports[0].time_s
    between = (positions[-1] - positions[0]) / span_s if span_s else None
    estimates, weights = [], []
    for report, position in zip(reports, positions, strict=True):
        velocity = _velocity_m_s(report, between)
        elapsed_s = time_s - report.time_s
        estimates.append(position + (0 if velocity is None else velocity * elapsed_s))
        weights.append(1 / (abs(elapsed_s) + 1e-3))
    offset = np.average(estimates, 0, weights)

    age_s = abs(time_s - nearest.time_s)
    if (velocity := _velocity_m_s(nearest, between)) is None:
        error_m_s = speed_m_s = (nearest.speed_kn or 0) * KNOT_M_S or _UNKNOWN_SPEED_M_S
    else:
        speed_m_s = float(np.hypot(*velocity))
        error_m_s = _RECKONING_FRACTION * speed_m_s
    under_way = (nearest.speed_kn or 0) >= _UNDER_WAY_KN
    # Some transponders send 0 for a heading that they do not have.
    bow_deg = nearest.heading_deg or (nearest.course_deg if under_way else None)
    if bow_deg is not None:
        offset = offset - vessel.antenna_ahead_m * _east_north(bow_deg)
    uncertainty_m = math.hypot(
        (error_m_s + _DRIFT_M_S) * age_s, speed_m_s * nearest.time_error_s, nearest.position_error_m
    )
    return Fix(nearest.mmsi, moved(origin, offset), uncertainty_m, age_s)


def _velocity_m_s(report: Report, unless_reported: Floats | None) -> Floats | None:
    if report.speed_kn is not None and report.speed_kn < _UNDER_WAY_KN:
        return np.zeros(2)
    if report.speed_kn is None or report.course_deg is None:
        return unless_reported
    return report.speed_kn * KNOT_M_S * _east_north(report.course_deg)


def _east_north(bearing_deg: float) -> Floats:
    return np.array([math.sin(math.radians(bearing_deg)), math.cos(math.radians(bearing_deg))])

"""Alerts as findings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tocsin.config.vitals import PatientDeterioration
from tocsin.detectors.vitals import alarms, signs
from tocsin.detectors.wording import about, listed, span
from tocsin.events import Rows, Source, Vitals
from tocsin.events.rows import to_datetime
from tocsin.events.vitals import PRESSURE, SENSORS, UNITS, measures
from tocsin.findings import Evidence, Finding, Reason, Severity, finding_id

_SPOKEN = ("heart rate", "pulse", "SpO2", "respiration", "temperature", "mean pressure")
# How far the two measures of the heart's rate, or the three pressures, differ in a sound recording.
_USUAL_GAP = 5


def bounds(rule: PatientDeterioration) -> tuple[float, ...]:
    """For each sign."""
    low, high = rule.low_heart_rate, rule.high_heart_rate
    return rule.low_mean_pressure, rule.low_spo2, high, low, rule.high_respiration, rule.high_temperature, rule.decline


@dataclass(frozen=True, slots=True)
class _Claim:
    sensor: int
    kind: int
    figures: dict[str, float]
    cited: Evidence

    @property
    def patient(self) -> str:
        return str(self.cited.event.patient)

    def amount(self, value: float) -> str:
        return f"{round(value, 1):g}{UNITS[self.sensor]}"

    def finding(
        self,
        rule: str,
        scope: str,
        severity: Severity,
        confidence: float,
        summary: str,
        reasons: list[Reason],
        model: str | None = None,
    ) -> Finding:
        event = self.cited.event
        return Finding(
            id=finding_id(rule, f"{self.patient} {scope}", event),
            time=event.time,
            stream=Vitals.stream,
            rule=rule,
            severity=severity,
            confidence=round(confidence, 2),
            entities={"patient": self.patient} | ({"device": event.device} if event.device else {}),
            subject="patient",
            summary=summary,
            reasons=reasons,
            evidence=[self.cited],
            technique="T1565" if model else None,
            model=model,
        )


def _around(measure: str, observed: float, centre: float, reach: float) -> Reason:
    return Reason(measure, round(observed, 1), (round(centre - reach, 1), round(centre + reach, 1)))


def _sensor_fault(claim: _Claim, model: str) -> Finding:
    seen, sensor, spoken = claim.figures, SENSORS[claim.sensor], _SPOKEN[claim.sensor]
    value, usual = claim.amount(seen["value"]), claim.amount(seen["usual"])
    reasons = [_around(spoken, seen["value"], seen["usual"], 3 * seen["spread"])]
    if claim.kind == alarms.STUCK:
        what = f"stays at {value}"
        reasons.append(Reason("readings without a change", seen["flat"], (0, round(seen["longest_flat"]))))
    elif claim.kind == alarms.REPLAY:
        what = f"reads {value} and follows its own earlier readings"
        reasons.append(Reason("readings that repeat earlier ones exactly", seen["echo"], (0, 2)))
    else:
        what = f"reads {value} where {usual} is usual"
        reasons.append(_around("latest sudden change", seen["jump"], 0, 3 * seen["noise"]))
    if not math.isnan(seen["gap"]):
        gap = "mean pressure less what the other two imply" if claim.sensor == PRESSURE else "heart rate less pulse"
        reasons.append(_around(gap, seen["gap"], 0, _USUAL_GAP))
    score = Reason(f"fault score of {sensor}", math.ceil(seen["score"] * 1e4) / 1e4, (0, round(seen["threshold"], 4)))
    summary = f"The {sensor} sensor of {claim.patient} looks faulty ({alarms.KINDS[claim.kind]}): {spoken} {what}."
    return claim.finding(
        "sensor_fault", sensor, Severity.MEDIUM, max(0.9 * seen["score"], 0.01), summary, [*reasons, score], model
    )


def _sensor_silent(claim: _Claim) -> Finding:
    sensors = listed([sensor for at, sensor in enumerate(SENSORS) if claim.kind >> at & 1])
    silence, interval, is_whole = (claim.figures[name] for name in ("value", "usual", "score"))
    which = "any sensor" if is_whole else f"the {sensors} sensor{'s' if claim.kind.bit_count() > 1 else ''}"
    return claim.finding(
        "sensor_silent",
        sensors,
        Severity.MEDIUM if is_whole else Severity.LOW,
        0.9,
        f"No signal has come from {which} of {claim.patient} for {about(silence)}.",
        [Reason(f"seconds without {sensors}", round(silence), (0, round(interval, 1)))],
    )


def _deterioration(claim: _Claim, rule: PatientDeterioration) -> Finding:
    sign, spoken, bound = signs.SIGNS[claim.kind], _SPOKEN[claim.sensor], bounds(rule)[claim.kind]
    value, usual, is_suspect = (claim.figures[name] for name in ("value", "usual", "score"))
    lasted = span(rule.sustained_seconds)
    if claim.kind == signs.DECLINE:
        what = f"been declining for {lasted} or more: {spoken} has risen from {claim.amount(usual)} to "
        what += f"{claim.amount(value)}, and pressure, SpO2 or respiration has worsened with it"
        ordinary = 0.0, round(usual * (1 + bound) - 0.1, 1)
    else:
        what = f"had {sign} for {lasted} or more: {spoken} is {claim.amount(value)}"
        is_low = claim.kind in (signs.HYPOTENSION, signs.HYPOXAEMIA, signs.BRADYCARDIA)
        ordinary = (round(bound + 0.1, 1), max(round(usual, 1), 100.0)) if is_low else (0.0, round(bound - 0.1, 1))
    doubt = "; check the patient first, though the sensor may be faulty" if is_suspect else ""
    reasons = [Reason(spoken, round(value, 1), ordinary)]
    summary = f"{claim.patient} has {what}{doubt}."
    return claim.finding("patient_deterioration", sign, Severity.HIGH, 0.6 if is_suspect else 0.9, summary, reasons)


def _name(padded: Rows) -> str:
    return padded.tobytes().rstrip(b"\0").decode(errors="ignore")


def findings_of(alerts: Rows, sources: Mapping[int, Source], rule: PatientDeterioration) -> list[Finding]:
    claims, findings = alerts["claim"], []
    traces = claims["trace"]
    for alert, (number, sensor, kind, *figures), (time, source, offset, index), values in zip(
        alerts,
        claims[["rule", "sensor", "kind", *alarms.FIGURES]].tolist(),
        traces[["time", "source", "offset", "index"]].tolist(),
        measures(traces["values"]),
        strict=True,
    ):
        event = Vitals(to_datetime(time), _name(alert["patient"]), _name(alert["device"]) or None, *values)
        cited = Evidence(event, sources[source].origin(offset, index) if source in sources else {})
        claim = _Claim(sensor, kind, dict(zip(alarms.FIGURES, figures, strict=True)), cited)
        if number == alarms.FAULT:
            findings.append(_sensor_fault(claim, _name(alert["claim"]["model"])))
        else:
            findings.append(_sensor_silent(claim) if number == alarms.SILENT else _deterioration(claim, rule))
    return findings

"""`AssessLogin` and `ListIntruders`."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import grpc
import msgspec

from tocsin.adapters import metrics
from tocsin.apps.gateway.limits import Context, Rate, Slots, refuse
from tocsin.config import GatewaySettings
from tocsin.engine.assessor import Assessor
from tocsin.engine.policy import Action, Assessment, Ground
from tocsin.errors import Unavailable
from tocsin.events import Login
from tocsin.formats.native import checked
from tocsin.rpc import gateway_pb2 as messages

PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000
LISTINGS = 8

Intruders: TypeAlias = Callable[[int, int], Sequence[tuple[str, float]]]
"""From a position and a count, addresses and times. Raises `Unavailable`."""


class Logins:
    def __init__(self, settings: GatewaySettings, assessor: Assessor, intruders: Intruders) -> None:
        self._assessor, self._intruders, self._timeout = assessor, intruders, settings.state_timeout_seconds
        self._assess_rate, self._list_rate = (Rate(settings.max_queries_per_second) for _ in range(2))
        self._listings = Slots(LISTINGS, f"{LISTINGS} listings are under way already")
        self._counters = {
            (action, is_degraded): metrics.ASSESSMENTS.labels(action.name.lower(), str(is_degraded).lower())
            for action in Action
            for is_degraded in (False, True)
        }

    def assess(self, request: messages.AssessLoginRequest, context: Context) -> messages.AssessLoginResponse:
        started = time.monotonic()
        _require_turn(self._assess_rate, context)
        fields: dict[str, Any] = {field.name: value for field, value in request.login.ListFields()}
        fields |= {"time": time.time(), "outcome": "success"}
        if "keystrokes" in fields:
            fields["keystrokes"] = tuple(fields["keystrokes"])
        seconds = min(self._timeout, context.time_remaining() / 2)
        try:
            assessment = self._assessor.assess(msgspec.convert(fields, Login), seconds)
        except ValueError:
            assessment = self._assessor.assess(_tidied(fields, context), seconds)
        self._counters[assessment.action, assessment.is_degraded].inc()
        metrics.ASSESS_SECONDS.observe(time.monotonic() - started)
        return _response(assessment)

    def list_intruders(
        self, request: messages.ListIntrudersRequest, context: Context
    ) -> messages.ListIntrudersResponse:
        _require_turn(self._list_rate, context)
        token, size = request.page_token or "0", min(request.page_size or PAGE_SIZE, MAX_PAGE_SIZE)
        if not (token.isdecimal() and len(token) < 10):
            refuse(context, grpc.StatusCode.INVALID_ARGUMENT, "page_token is not an earlier page's next_page_token")
        try:
            with self._listings.held(context):
                listed = self._intruders(int(token), size + 1)
        except Unavailable as error:
            refuse(context, grpc.StatusCode.UNAVAILABLE, str(error))
        return messages.ListIntrudersResponse(
            intruders=[messages.Intruder(ip=ip, time=reported) for ip, reported in listed[:size]],
            next_page_token=str(int(token) + size) if len(listed) > size else "",
        )


def _require_turn(rate: Rate, context: Context) -> None:
    if rate.reserve(1, 0) is None:
        refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, "too many calls (gateway.max_queries_per_second)")


def _tidied(fields: dict[str, Any], context: Context) -> Login:
    try:
        return checked(Login(**fields))
    except ValueError as fault:
        refuse(context, grpc.StatusCode.INVALID_ARGUMENT, str(fault))


def _reason(ground: Ground) -> messages.Reason:
    measurements = [
        messages.Measurement(
            measure=one.measure, observed=one.observed, usual_low=one.usual[0], usual_high=one.usual[1]
        )
        for one in ground.reasons
    ]
    return messages.Reason(
        rule=ground.rule, decision=ground.action.name, summary=ground.summary, measurements=measurements
    )


def _response(assessment: Assessment) -> messages.AssessLoginResponse:
    return messages.AssessLoginResponse(
        decision=assessment.action.name,
        risk=assessment.risk,
        reasons=list(map(_reason, assessment.grounds)),
        state_age_seconds=assessment.state_age,
        degraded=assessment.is_degraded,
    )

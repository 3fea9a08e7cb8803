from tocsin.rpc import events_pb2 as _events_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Decision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DECISION_UNSPECIFIED: _ClassVar[Decision]
    ALLOW: _ClassVar[Decision]
    CHALLENGE: _ClassVar[Decision]
    DENY: _ClassVar[Decision]
DECISION_UNSPECIFIED: Decision
ALLOW: Decision
CHALLENGE: Decision
DENY: Decision

class IngestRequest(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_events_pb2.Event]
    def __init__(self, events: _Optional[_Iterable[_Union[_events_pb2.Event, _Mapping]]] = ...) -> None: ...

class IngestResponse(_message.Message):
    __slots__ = ("accepted", "rejections")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    rejections: _containers.RepeatedCompositeFieldContainer[Rejection]
    def __init__(self, accepted: _Optional[int] = ..., rejections: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ("index", "reason")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    index: int
    reason: str
    def __init__(self, index: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class AssessLoginRequest(_message.Message):
    __slots__ = ("login",)
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    login: _events_pb2.Login
    def __init__(self, login: _Optional[_Union[_events_pb2.Login, _Mapping]] = ...) -> None: ...

class AssessLoginResponse(_message.Message):
    __slots__ = ("decision", "risk", "reasons", "state_age_seconds", "degraded")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    STATE_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    risk: float
    reasons: _containers.RepeatedCompositeFieldContainer[Reason]
    state_age_seconds: float
    degraded: bool
    def __init__(self, decision: _Optional[_Union[Decision, str]] = ..., risk: _Optional[float] = ..., reasons: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., state_age_seconds: _Optional[float] = ..., degraded: _Optional[bool] = ...) -> None: ...

class Reason(_message.Message):
    __slots__ = ("rule", "decision", "summary", "measurements")
    RULE_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    rule: str
    decision: Decision
    summary: str
    measurements: _containers.RepeatedCompositeFieldContainer[Measurement]
    def __init__(self, rule: _Optional[str] = ..., decision: _Optional[_Union[Decision, str]] = ..., summary: _Optional[str] = ..., measurements: _Optional[_Iterable[_Union[Measurement, _Mapping]]] = ...) -> None: ...

class Measurement(_message.Message):
    __slots__ = ("measure", "observed", "usual_low", "usual_high")
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    USUAL_LOW_FIELD_NUMBER: _ClassVar[int]
    USUAL_HIGH_FIELD_NUMBER: _ClassVar[int]
    measure: str
    observed: float
    usual_low: float
    usual_high: float
    def __init__(self, measure: _Optional[str] = ..., observed: _Optional[float] = ..., usual_low: _Optional[float] = ..., usual_high: _Optional[float] = ...) -> None: ...

class ListIntrudersRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListIntrudersResponse(_message.Message):
    __slots__ = ("intruders", "next_page_token")
    INTRUDERS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    intruders: _containers.RepeatedCompositeFieldContainer[Intruder]
    next_page_token: str
    def __init__(self, intruders: _Optional[_Iterable[_Union[Intruder, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Intruder(_message.Message):
    __slots__ = ("ip", "time")
    IP_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ip: str
    time: float
    def __init__(self, ip: _Optional[str] = ..., time: _Optional[float] = ...) -> None: ...

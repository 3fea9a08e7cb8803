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

class Summary(_message.Message):
    __slots__ = ("rows", "counts", "sums", "products", "minimum", "maximum")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    SUMS_FIELD_NUMBER: _ClassVar[int]
    PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_FIELD_NUMBER: _ClassVar[int]
    MAXIMUM_FIELD_NUMBER: _ClassVar[int]
    rows: int
    counts: _containers.RepeatedScalarFieldContainer[float]
    sums: _containers.RepeatedScalarFieldContainer[float]
    products: _containers.RepeatedScalarFieldContainer[float]
    minimum: _containers.RepeatedScalarFieldContainer[float]
    maximum: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, rows: _Optional[int] = ..., counts: _Optional[_Iterable[float]] = ..., sums: _Optional[_Iterable[float]] = ..., products: _Optional[_Iterable[float]] = ..., minimum: _Optional[_Iterable[float]] = ..., maximum: _Optional[_Iterable[float]] = ...) -> None: ...

class CalibrateRequest(_message.Message):
    __slots__ = ("node", "summary", "basis", "approximation_error")
    NODE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATION_ERROR_FIELD_NUMBER: _ClassVar[int]
    node: str
    summary: Summary
    basis: int
    approximation_error: float
    def __init__(self, node: _Optional[str] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., basis: _Optional[int] = ..., approximation_error: _Optional[float] = ...) -> None: ...

class CalibrateResponse(_message.Message):
    __slots__ = ("fleet", "basis", "refit_error")
    FLEET_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    REFIT_ERROR_FIELD_NUMBER: _ClassVar[int]
    fleet: _containers.RepeatedCompositeFieldContainer[ChannelStatistics]
    basis: Basis
    refit_error: float
    def __init__(self, fleet: _Optional[_Iterable[_Union[ChannelStatistics, _Mapping]]] = ..., basis: _Optional[_Union[Basis, _Mapping]] = ..., refit_error: _Optional[float] = ...) -> None: ...

class ChannelStatistics(_message.Message):
    __slots__ = ("count", "mean", "variance", "minimum", "maximum")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_FIELD_NUMBER: _ClassVar[int]
    MAXIMUM_FIELD_NUMBER: _ClassVar[int]
    count: int
    mean: float
    variance: float
    minimum: float
    maximum: float
    def __init__(self, count: _Optional[int] = ..., mean: _Optional[float] = ..., variance: _Optional[float] = ..., minimum: _Optional[float] = ..., maximum: _Optional[float] = ...) -> None: ...

class Basis(_message.Message):
    __slots__ = ("version", "scales", "axes", "lowest", "highest")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    AXES_FIELD_NUMBER: _ClassVar[int]
    LOWEST_FIELD_NUMBER: _ClassVar[int]
    HIGHEST_FIELD_NUMBER: _ClassVar[int]
    version: int
    scales: _containers.RepeatedScalarFieldContainer[float]
    axes: _containers.RepeatedScalarFieldContainer[float]
    lowest: _containers.RepeatedScalarFieldContainer[float]
    highest: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, version: _Optional[int] = ..., scales: _Optional[_Iterable[float]] = ..., axes: _Optional[_Iterable[float]] = ..., lowest: _Optional[_Iterable[float]] = ..., highest: _Optional[_Iterable[float]] = ...) -> None: ...

class IngestCompressedRequest(_message.Message):
    __slots__ = ("packets",)
    PACKETS_FIELD_NUMBER: _ClassVar[int]
    packets: _containers.RepeatedCompositeFieldContainer[CompressedVitals]
    def __init__(self, packets: _Optional[_Iterable[_Union[CompressedVitals, _Mapping]]] = ...) -> None: ...

class CompressedVitals(_message.Message):
    __slots__ = ("patient", "device", "basis", "start", "paces", "decimals", "masks", "numbers")
    PATIENT_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    PACES_FIELD_NUMBER: _ClassVar[int]
    DECIMALS_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    patient: str
    device: str
    basis: int
    start: float
    paces: _containers.RepeatedScalarFieldContainer[int]
    decimals: int
    masks: _containers.RepeatedScalarFieldContainer[int]
    numbers: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, patient: _Optional[str] = ..., device: _Optional[str] = ..., basis: _Optional[int] = ..., start: _Optional[float] = ..., paces: _Optional[_Iterable[int]] = ..., decimals: _Optional[int] = ..., masks: _Optional[_Iterable[int]] = ..., numbers: _Optional[_Iterable[int]] = ...) -> None: ...

from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Event(_message.Message):
    __slots__ = ("flow", "login", "click", "vitals")
    FLOW_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    CLICK_FIELD_NUMBER: _ClassVar[int]
    VITALS_FIELD_NUMBER: _ClassVar[int]
    flow: Flow
    login: Login
    click: Click
    vitals: Vitals
    def __init__(self, flow: _Optional[_Union[Flow, _Mapping]] = ..., login: _Optional[_Union[Login, _Mapping]] = ..., click: _Optional[_Union[Click, _Mapping]] = ..., vitals: _Optional[_Union[Vitals, _Mapping]] = ...) -> None: ...

class Flow(_message.Message):
    __slots__ = ("time", "src_ip", "dst_ip", "protocol", "src_port", "dst_port", "service", "state", "duration", "src_bytes", "dst_bytes", "src_packets", "dst_packets")
    TIME_FIELD_NUMBER: _ClassVar[int]
    SRC_IP_FIELD_NUMBER: _ClassVar[int]
    DST_IP_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    SRC_PORT_FIELD_NUMBER: _ClassVar[int]
    DST_PORT_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    SRC_BYTES_FIELD_NUMBER: _ClassVar[int]
    DST_BYTES_FIELD_NUMBER: _ClassVar[int]
    SRC_PACKETS_FIELD_NUMBER: _ClassVar[int]
    DST_PACKETS_FIELD_NUMBER: _ClassVar[int]
    time: float
    src_ip: str
    dst_ip: str
    protocol: str
    src_port: int
    dst_port: int
    service: str
    state: str
    duration: float
    src_bytes: int
    dst_bytes: int
    src_packets: int
    dst_packets: int
    def __init__(self, time: _Optional[float] = ..., src_ip: _Optional[str] = ..., dst_ip: _Optional[str] = ..., protocol: _Optional[str] = ..., src_port: _Optional[int] = ..., dst_port: _Optional[int] = ..., service: _Optional[str] = ..., state: _Optional[str] = ..., duration: _Optional[float] = ..., src_bytes: _Optional[int] = ..., dst_bytes: _Optional[int] = ..., src_packets: _Optional[int] = ..., dst_packets: _Optional[int] = ...) -> None: ...

class Login(_message.Message):
    __slots__ = ("time", "outcome", "user", "ip", "session", "device", "user_agent", "country", "asn", "latitude", "longitude", "keystrokes", "unknown_user", "proxy", "passwordless")
    TIME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    IP_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    USER_AGENT_FIELD_NUMBER: _ClassVar[int]
    COUNTRY_FIELD_NUMBER: _ClassVar[int]
    ASN_FIELD_NUMBER: _ClassVar[int]
    LATITUDE_FIELD_NUMBER: _ClassVar[int]
    LONGITUDE_FIELD_NUMBER: _ClassVar[int]
    KEYSTROKES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_USER_FIELD_NUMBER: _ClassVar[int]
    PROXY_FIELD_NUMBER: _ClassVar[int]
    PASSWORDLESS_FIELD_NUMBER: _ClassVar[int]
    time: float
    outcome: str
    user: str
    ip: str
    session: str
    device: str
    user_agent: str
    country: str
    asn: int
    latitude: float
    longitude: float
    keystrokes: _containers.RepeatedScalarFieldContainer[float]
    unknown_user: bool
    proxy: bool
    passwordless: bool
    def __init__(self, time: _Optional[float] = ..., outcome: _Optional[str] = ..., user: _Optional[str] = ..., ip: _Optional[str] = ..., session: _Optional[str] = ..., device: _Optional[str] = ..., user_agent: _Optional[str] = ..., country: _Optional[str] = ..., asn: _Optional[int] = ..., latitude: _Optional[float] = ..., longitude: _Optional[float] = ..., keystrokes: _Optional[_Iterable[float]] = ..., unknown_user: _Optional[bool] = ..., proxy: _Optional[bool] = ..., passwordless: _Optional[bool] = ...) -> None: ...

class Click(_message.Message):
    __slots__ = ("time", "action", "user", "ip", "session", "status", "user_agent")
    TIME_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    IP_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    USER_AGENT_FIELD_NUMBER: _ClassVar[int]
    time: float
    action: str
    user: str
    ip: str
    session: str
    status: int
    user_agent: str
    def __init__(self, time: _Optional[float] = ..., action: _Optional[str] = ..., user: _Optional[str] = ..., ip: _Optional[str] = ..., session: _Optional[str] = ..., status: _Optional[int] = ..., user_agent: _Optional[str] = ...) -> None: ...

class Vitals(_message.Message):
    __slots__ = ("time", "patient", "device", "heart_rate", "pulse", "spo2", "respiration", "temperature", "systolic", "diastolic", "mean_pressure")
    TIME_FIELD_NUMBER: _ClassVar[int]
    PATIENT_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    HEART_RATE_FIELD_NUMBER: _ClassVar[int]
    PULSE_FIELD_NUMBER: _ClassVar[int]
    SPO2_FIELD_NUMBER: _ClassVar[int]
    RESPIRATION_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SYSTOLIC_FIELD_NUMBER: _ClassVar[int]
    DIASTOLIC_FIELD_NUMBER: _ClassVar[int]
    MEAN_PRESSURE_FIELD_NUMBER: _ClassVar[int]
    time: float
    patient: str
    device: str
    heart_rate: float
    pulse: float
    spo2: float
    respiration: float
    temperature: float
    systolic: float
    diastolic: float
    mean_pressure: float
    def __init__(self, time: _Optional[float] = ..., patient: _Optional[str] = ..., device: _Optional[str] = ..., heart_rate: _Optional[float] = ..., pulse: _Optional[float] = ..., spo2: _Optional[float] = ..., respiration: _Optional[float] = ..., temperature: _Optional[float] = ..., systolic: _Optional[float] = ..., diastolic: _Optional[float] = ..., mean_pressure: _Optional[float] = ...) -> None: ...

"""`Ingest` and `IngestStream`. Requests arrive as bytes, and leave as parcels."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from queue import SimpleQueue
from typing import NamedTuple, Protocol

import grpc
from google.protobuf.message import DecodeError

from tocsin.adapters import metrics
from tocsin.apps.gateway.limits import Context, Rate, Slots, Window, refuse
from tocsin.config import Settings
from tocsin.errors import Unavailable
from tocsin.formats.admission import Admission
from tocsin.formats.wire import Transcribed, transcribe
from tocsin.rpc.gateway_pb2 import IngestRequest, IngestResponse, Rejection

WINDOW_BYTES = 2_000_000
# What a request costs to remember, however small it is.
REQUEST_BYTES = 2000


class Sink(Protocol):
    def put(self, key: bytes, record: bytes) -> Future[None]:
        """Does not block. Records with one key keep their order, and the future ends once this one is safe.

        It, or the future, raises `Unavailable`.
        """


class _Refused(Exception):
    """Holds a status code and its reason."""


class _Pending(NamedTuple):
    response: IngestResponse
    deliveries: list[Future[None]]
    size: int


class Ingest:
    def __init__(self, settings: Settings, sink: Sink) -> None:
        limits = settings.gateway
        self._sink, self._admission, self._most = sink, Admission(settings.input), limits.max_batch_events
        self._rate = Rate(limits.max_events_per_second)
        self._slots = Slots(
            limits.max_ingest_calls, f"{limits.max_ingest_calls} calls are open already (gateway.max_ingest_calls)"
        )
        self._accepted, self._rejected = metrics.INGESTED.labels("accepted"), metrics.INGESTED.labels("rejected")
        transcribe(b"", 1)  # Compile now, or the first caller would wait for it.

    def batch(self, requests: Iterator[bytes], context: Context) -> IngestResponse:
        """It takes its one request as a stream, so that a slow upload holds a slot as well as a thread."""
        with self._slots.held(context), _refusing(context):
            return self._answer(self._send(next(requests, b""), context.peer().encode(), context))

    def stream(self, requests: Iterator[bytes], context: Context) -> Iterator[IngestResponse]:
        queue: SimpleQueue[_Pending | Exception | None] = SimpleQueue()
        with self._slots.held(context), _refusing(context), closing(Window(WINDOW_BYTES)) as window:
            threading.Thread(target=self._read, args=(requests, context, queue, window), daemon=True).start()
            while (pending := queue.get()) is not None:
                if isinstance(pending, Exception):
                    raise pending
                yield self._answer(pending)
                window.give(pending.size)

    def _read(
        self,
        requests: Iterator[bytes],
        context: Context,
        queue: SimpleQueue[_Pending | Exception | None],
        window: Window,
    ) -> None:
        """Runs ahead of the answers. While it waits for room, HTTP/2's flow control holds the caller back."""
        try:
            key = context.peer().encode()
            for request in requests:
                queue.put(pending := self._send(request, key, context))
                if not window.take(pending.size):
                    break
        except grpc.RpcError:
            pass  # The call was cancelled.
        except Exception as error:  # noqa: BLE001 (raised again once the earlier requests are answered)
            queue.put(error)
        queue.put(None)

    def _send(self, request: bytes, key: bytes, context: Context) -> _Pending:
        transcribed = self._transcribe(request)
        self._pace(max(len(transcribed.plain), 1), context)
        parcels, accepted, faults = self._admission.admit(transcribed)
        deliveries = [self._sink.put(key, parcel) for parcel in parcels]
        rejections = [Rejection(index=index, reason=reason) for index, reason in faults]
        response = IngestResponse(accepted=accepted, rejections=rejections)
        return _Pending(response, deliveries, REQUEST_BYTES + sum(map(len, parcels)) + response.ByteSize())

    def _transcribe(self, request: bytes) -> Transcribed:
        transcribed = transcribe(request, self._most + 1) or transcribe(_regular(request), self._most + 1)
        assert transcribed, "protobuf writes known fields in order"
        if len(transcribed.plain) > self._most:
            why = f"the request has more than {self._most} events (gateway.max_batch_events); split it"
            raise _Refused(grpc.StatusCode.INVALID_ARGUMENT, why)
        return transcribed

    def _pace(self, events: int, context: Context) -> None:
        if (wait := self._rate.reserve(events, context.time_remaining())) is None:
            why = "the events cannot be taken before the deadline (gateway.max_events_per_second)"
            raise _Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, why)
        until = time.monotonic() + wait
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
            if not context.is_active():
                raise _Refused(grpc.StatusCode.CANCELLED, "the call has ended")

    def _answer(self, pending: _Pending) -> IngestResponse:
        for delivery in pending.deliveries:
            delivery.result()
        self._accepted.inc(pending.response.accepted)
        self._rejected.inc(len(pending.response.rejections))
        return pending.response


def _regular(request: bytes) -> bytes:
    """The same request without the fields of later releases, and with the others in order."""
    try:
        message = IngestRequest.FromString(request)
    except DecodeError:
        raise _Refused(grpc.StatusCode.INVALID_ARGUMENT, "the request is not a valid IngestRequest") from None
    message.DiscardUnknownFields()
    return message.SerializeToString()


@contextmanager
def _refusing(context: Context) -> Iterator[None]:
    try:
        yield
    except _Refused as refusal:
        refuse(context, *refusal.args)
    except Unavailable as error:
        refuse(context, grpc.StatusCode.UNAVAILABLE, str(error))

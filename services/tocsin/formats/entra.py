"""Sign-ins of Microsoft Entra ID, from Azure Monitor, Microsoft Graph or Log Analytics."""

from typing import Any

from tocsin.events.logins import LoggedLogin
from tocsin.formats.outcomes import Ignored
from tocsin.formats.providers import Provider, address, is_true, login, place, shape, text

_NON_INTERACTIVE = "NonInteractiveUserSignInLogs"
_CATEGORIES = (None, "SignInLogs", "SignIn", "ADFSSignInLogs", _NON_INTERACTIVE)
_NO_ACCOUNT = "50034"
# A wrong password, and a locked account. No refresh of a token fails in these ways.
_GUESSES = ("50126", "50053")
# Also an empty password, a disabled account and a failed second factor. Other codes interrupt a sign-in that goes
# on in a later record, or are faults of an application, a policy or a token.
_FAILURES = (*_GUESSES, _NO_ACCOUNT, "50056", "50057", "500121")
_KEYS = ("FIDO2", "Passkey", "Windows Hello", "X.509")


def _is_by_key(steps: Any) -> bool:
    first = steps[0] if isinstance(steps, list) and steps else None
    return isinstance(first, dict) and str(first.get("authenticationMethod")).startswith(_KEYS)


def _login(record: Any) -> LoggedLogin:
    category, code = text(record.category), text(record.code) or text(record.result)
    if category not in _CATEGORIES:
        raise Ignored("an Entra record that is no sign-in of a user")
    is_refresh = category == _NON_INTERACTIVE or record.interactive is False
    if is_refresh and code not in _GUESSES:
        raise Ignored("a non-interactive Entra sign-in, such as the refresh of a token")
    if code != "0" and code not in _FAILURES:
        raise Ignored("an Entra sign-in that was interrupted, or failed for another reason than its credentials")
    user, ip = text(record.user) or text(record.user_id), address(record.source) or address(record.caller)
    one = login(record.time, "success" if code == "0" else "failure", user, ip, text(record.session))
    one.device, one.user_agent = text(record.device), text(record.user_agent) or text(record.browser)
    one.unknown_user, one.passwordless = code == _NO_ACCOUNT, _is_by_key(record.steps)
    one.proxy = is_true(record.relayed) or (isinstance(record.risks, list) and "anonymizedIPAddress" in record.risks)
    return place(one, record.country, record.asn, record.latitude, record.longitude)


_SIGN_IN = {
    "time": "createdDateTime",  # Azure Monitor's own `time` is minutes later.
    "code": "status.errorCode",
    "interactive": "isInteractive",
    "user": "userPrincipalName",
    "user_id": "userId",
    "source": "ipAddress",
    "session": "sessionId",
    "device": "deviceDetail.deviceId",
    "browser": "deviceDetail.browser",
    "user_agent": "userAgent",
    "country": "location.countryOrRegion",
    "latitude": "location.geoCoordinates.latitude",
    "longitude": "location.geoCoordinates.longitude",
    "asn": "autonomousSystemNumber",
    "steps": "authenticationDetails",
    "risks": "riskEventTypes_v2",
    "relayed": "isThroughGlobalSecureAccess",
}
_GRAPH = {**_SIGN_IN, "category": None, "result": None, "caller": None}
_MONITOR = {name: f"properties.{keys}" for name, keys in _SIGN_IN.items()} | {
    "category": "category",
    "result": "resultType",
    "caller": "callerIpAddress",
}
_LOG_ANALYTICS = {
    **{name: keys[0].upper() + keys[1:].replace("ocation.", "ocationDetails.") for name, keys in _SIGN_IN.items()},
    "category": "Category",
    "result": "ResultType",
    "source": "IPAddress",
    "risks": "RiskEventTypes_V2",
    "code": None,
    "caller": None,
}


class Entra(Provider):
    name = "entra"
    shapes = (
        shape(_login, _MONITOR, having=["operationName", "category", "tenantId"]),
        shape(_login, _GRAPH, having=["userPrincipalName", "createdDateTime", "status.errorCode"]),
        shape(_login, _LOG_ANALYTICS, having=["UserPrincipalName", "CreatedDateTime", "ResultType"]),
    )

    def other_entry(self, document: dict[str, Any]) -> str | None:
        is_own = "activityDateTime" in document or {"TenantId", "TimeGenerated"} <= document.keys()
        return "an Entra record that is no sign-in of a user" if is_own else None

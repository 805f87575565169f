"""The named reason for whatever goes wrong in a stage."""

from gateway.core.errors import Refusal, StoreUnavailable
from gateway.core.logs import log_fault
from gateway.core.reasons import EXPLANATIONS, Skip, Skipped
from redaction import ModelUnavailable, RedactionError, RedactionTimeout


def reason_for(error: Exception) -> Skip:
    match error:
        case Skipped():
            return error.reason
        case StoreUnavailable():
            return Skip.STORE_UNAVAILABLE
        case ModelUnavailable():
            return Skip.MODEL_UNAVAILABLE
        case RedactionTimeout():
            return Skip.REDACTION_TIMEOUT
        case MemoryError():
            return Skip.TOO_LARGE
    log_fault("capturing an exchange", error)
    return Skip.REDACTION_FAILED if isinstance(error, RedactionError) else Skip.INTERNAL_ERROR


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    reason = reason_for(error)
    explanation = str(error) if isinstance(error, StoreUnavailable) else EXPLANATIONS[reason]
    return Refusal(503, reason.value, explanation)

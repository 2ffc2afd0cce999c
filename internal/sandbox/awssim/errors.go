package awssim

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/wire"
)

// An errorKind is what a client can tell errors apart by.
type errorKind struct {
	status int
	code   string
}

type apiError struct {
	errorKind
	message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func (k errorKind) errorf(format string, args ...any) error {
	return &apiError{k, fmt.Sprintf(format, args...)}
}

// badRequest is the kind of nearly all of EC2's errors, missing resources included.
func badRequest(code string) errorKind { return errorKind{http.StatusBadRequest, code} }

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	return &apiError{errorKind{http.StatusInternalServerError, "InternalFailure"}, err.Error()}
}

var (
	errReplyLost = errors.New("the reply is lost")
	errDryRun    = errorKind{http.StatusPreconditionFailed, "DryRunOperation"}.errorf("Request would have succeeded, but DryRun flag is set.")

	invalidValue       = badRequest("InvalidParameterValue")
	invalidCombination = badRequest("InvalidParameterCombination")
	missingParameter   = badRequest("MissingParameter")
	validationFailed   = badRequest("ValidationException")
	resourceNotFound   = errorKind{http.StatusNotFound, "ResourceNotFoundException"}
)

// errorCodes are one service's names for the errors that all services have.
type errorCodes struct {
	badKey, denied, throttled, internal errorKind
	unknownAction, unknownParameter     errorKind
	missingParameter, invalidParameter  errorKind
}

func (e errorCodes) badParameter(err error) error {
	kind := e.invalidParameter
	switch {
	case errors.Is(err, wire.ErrUnknown):
		kind = e.unknownParameter
	case errors.Is(err, wire.ErrMissing):
		kind = e.missingParameter
	}
	return kind.errorf("%v", err)
}

var ec2Codes = errorCodes{
	badKey:           errorKind{http.StatusUnauthorized, "AuthFailure"},
	denied:           errorKind{http.StatusForbidden, "UnauthorizedOperation"},
	throttled:        errorKind{http.StatusServiceUnavailable, "RequestLimitExceeded"},
	internal:         errorKind{http.StatusInternalServerError, "InternalError"},
	unknownAction:    badRequest("InvalidAction"),
	unknownParameter: badRequest("UnknownParameter"),
	missingParameter: missingParameter,
	invalidParameter: invalidValue,
}

var queryCodes = errorCodes{
	badKey:           errorKind{http.StatusForbidden, "InvalidClientTokenId"},
	denied:           errorKind{http.StatusForbidden, "AccessDenied"},
	throttled:        badRequest("Throttling"),
	internal:         errorKind{http.StatusInternalServerError, "ServiceFailure"},
	unknownAction:    badRequest("InvalidAction"),
	unknownParameter: badRequest("ValidationError"),
	missingParameter: badRequest("ValidationError"),
	invalidParameter: badRequest("ValidationError"),
}

var (
	rpcCodes  = jsonCodes(http.StatusBadRequest, http.StatusBadRequest)
	restCodes = jsonCodes(http.StatusForbidden, http.StatusTooManyRequests)
)

func jsonCodes(deniedStatus, throttledStatus int) errorCodes {
	return errorCodes{
		badKey:           errorKind{deniedStatus, "UnrecognizedClientException"},
		denied:           errorKind{deniedStatus, "AccessDeniedException"},
		throttled:        errorKind{throttledStatus, "ThrottlingException"},
		internal:         errorKind{http.StatusInternalServerError, "InternalFailure"},
		unknownAction:    badRequest("UnknownOperationException"),
		unknownParameter: validationFailed,
		missingParameter: validationFailed,
		invalidParameter: validationFailed,
	}
}

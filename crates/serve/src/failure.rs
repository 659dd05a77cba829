//! Error responses, in the format of the OCI distribution API.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use mirror::{Error, absent_repository};
use oci_spec::distribution::{ErrorCode, ErrorInfoBuilder, ErrorResponseBuilder};
use serde_json::json;

pub(crate) enum Failure {
    Refused(StatusCode, ErrorCode, &'static str),
    /// `allow` or `deny` forbids it. To a client, it does not exist.
    Policy,
    /// It is not in `tofumirror.lock`, or differs from what that says.
    NotAsLocked,
    /// The store behind the server failed.
    Store,
    /// The store has something that is damaged, or not signed as the settings require. A retry would not help.
    Integrity,
}

/// This is the only code after which tofu tries its other installation methods.
pub(crate) const NO_SUCH_NAME: Failure =
    Failure::Refused(StatusCode::NOT_FOUND, ErrorCode::NameUnknown, "the mirror has no such provider or module");
pub(crate) const NO_SUCH_MANIFEST: Failure =
    Failure::Refused(StatusCode::NOT_FOUND, ErrorCode::ManifestUnknown, "the mirror has no such version");
pub(crate) const NO_SUCH_BLOB: Failure =
    Failure::Refused(StatusCode::NOT_FOUND, ErrorCode::BlobUnknown, "the mirror has no such package");
pub(crate) const NO_LOGIN: Failure =
    Failure::Refused(StatusCode::UNAUTHORIZED, ErrorCode::Unauthorized, "this mirror needs a valid token");
pub(crate) const READ_ONLY: Failure =
    Failure::Refused(StatusCode::METHOD_NOT_ALLOWED, ErrorCode::Unsupported, "this mirror is read-only");

pub(crate) const POLICY: &str = "the policy of this mirror does not allow this provider, module or version";

pub(crate) const NOT_AS_LOCKED: &str = "the tofumirror.lock of this mirror does not have this, or has other contents";

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        if matches!(self, Self::Policy) {
            return Self::Refused(StatusCode::NOT_FOUND, ErrorCode::NameUnknown, POLICY).into_response();
        }
        if matches!(self, Self::NotAsLocked) {
            return Self::Refused(StatusCode::NOT_FOUND, ErrorCode::NameUnknown, NOT_AS_LOCKED).into_response();
        }
        let Self::Refused(status, code, message) = self else {
            let status = if matches!(self, Self::Store) { StatusCode::BAD_GATEWAY } else { StatusCode::CONFLICT };
            // The specification has no code for this. `UNKNOWN` is what the reference registry sends.
            let error =
                json!({ "code": "UNKNOWN", "message": "the store behind this mirror failed; see the server's log" });
            return (status, Json(json!({ "errors": [error] }))).into_response();
        };
        let error = ErrorInfoBuilder::default().code(code).message(message).build();
        let body = error.and_then(|error| ErrorResponseBuilder::default().errors([error]).build());
        (status, Json(body.expect("every required field is set"))).into_response()
    }
}

/// The cause is only logged, because it names the store behind the server.
impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let start = if matches!(error, Error::Refused(_)) || error.is_not_locked() {
            "a client asked for something that is refused: "
        } else {
            ""
        };
        tracing::warn!("{start}{error}");
        match error {
            _ if error.is_not_locked() || error.is_lock_conflict() => Self::NotAsLocked,
            Error::Usage(_) | Error::Conflict(_) => NO_SUCH_NAME,
            _ if absent_repository(&error, false).is_some() => NO_SUCH_NAME,
            Error::Refused(_) => Self::Policy,
            Error::Integrity(_) => Self::Integrity,
            _ => Self::Store,
        }
    }
}

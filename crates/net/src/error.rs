//! Why a request failed, in messages that contain no secrets.

use std::time::Duration;

use reqwest::StatusCode;
use url::Url;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{url}: {cause}{}", if *.attempts > 1 { format!(" ({} attempts)", .attempts) } else { String::new() })]
pub struct Error {
    url: String,
    pub cause: Cause,
    /// Above zero once the retry policy has given up, so that an outer operation does not start over.
    pub(crate) attempts: usize,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("cannot connect: the connection timed out")]
    Silent,
    #[error("the server's certificate is not trusted: {0}")]
    Certificate(String),
    #[error("the server does not use TLS")]
    NotTls,
    #[error("timed out: no data was transferred for {} s", .0.as_secs())]
    Stalled(Duration),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("the server answered {status}")]
    Status { status: StatusCode, retry_after: Option<Duration> },
    #[error("the response is over the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub fn new(url: &Url, cause: Cause) -> Self {
        Self { url: redacted(url), cause, attempts: 0 }
    }

    pub fn from_status(url: &Url, status: StatusCode) -> Self {
        Self::new(url, Cause::Status { status, retry_after: None })
    }

    pub fn from_reqwest(url: &Url, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut root: &(dyn std::error::Error + 'static) = &error;
        // `io::Error::source` skips the error that it wraps.
        while let Some(next) = match root.downcast_ref::<std::io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => root.source(),
        } {
            root = next;
        }
        let cause = match root.downcast_ref::<rustls::Error>() {
            Some(rustls::Error::InvalidCertificate(reason)) => Cause::Certificate(reason.to_string()),
            Some(rustls::Error::InvalidMessage(_)) if error.is_connect() => Cause::NotTls,
            _ if error.is_builder() => Cause::Refused(root.to_string()),
            _ if error.is_connect() && error.is_timeout() => Cause::Silent,
            _ if error.is_connect() => Cause::Connect(root.to_string()),
            _ => Cause::Broken(root.to_string()),
        };
        Self::new(url, cause)
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self.cause {
            Cause::Status { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self.cause {
            Cause::Connect(_) | Cause::Silent | Cause::Stalled(_) | Cause::Broken(_) => true,
            Cause::Status { status, .. } => is_transient(status),
            Cause::Certificate(_) | Cause::NotTls | Cause::TooLarge(_) | Cause::Refused(_) => false,
        }
    }
}

pub(crate) fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 499 | 500 | 502..=504 | 520..=529)
}

/// The URL without its user and query, where signed URLs keep their secrets, and without a token in its path.
pub fn redacted(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    // No OCI tag is longer, and hardly any file name. HCP Terraform's download tokens are.
    let path: Vec<_> = url.path().split('/').map(|segment| if segment.len() > 128 { "…" } else { segment }).collect();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), path.join("/"))
}

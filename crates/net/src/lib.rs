//! HTTP for origins and registries: shared settings, one retry policy, and credentials sent only to their own host.

mod client;
mod download;
mod error;
mod gzip;
mod health;
mod host;
mod message;
mod pauses;
mod proxy;
mod retry;
mod secret;
mod settings;
mod stall;

pub use client::Client;
pub use download::Download;
pub use error::{Cause, Error, redacted};
pub use host::Permit;
pub use message::{Request, Response};
pub use pauses::Pauses;
pub use reqwest::{Method, StatusCode, header};
pub use retry::Retryable;
pub use secret::{Authorization, Secret};
pub use settings::{Settings, install_crypto};
pub use stall::{Outgoing, watched};
pub use url::Url;

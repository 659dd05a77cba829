//! The credentials that a registry client is given.

use async_trait::async_trait;
use net::Secret;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Login {
    Password {
        username: String,
        password: Secret,
    },
    /// An OAuth refresh token, such as `az acr login` stores, and optionally an access token to try first.
    Token {
        refresh: Secret,
        access: Option<Secret>,
    },
}

#[derive(Clone, Debug)]
pub struct Credential {
    pub login: Login,
    /// Where it was found, for messages.
    pub source: String,
}

#[async_trait]
pub trait Keychain: Send + Sync {
    /// The credential for `host[:port]/path`. `again` bypasses any cache, because the last one was rejected.
    async fn credential(&self, repository: &str, again: bool) -> Result<Option<Credential>, String>;
}

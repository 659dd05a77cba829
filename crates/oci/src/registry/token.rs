//! The request to a token service, and its reply.

use std::time::Duration;

use net::{Authorization, Method, Request, Secret, Url};
use serde::Deserialize;

use super::challenge::Scopes;
use super::keychain::Login;

/// A token's lifetime in seconds if the token service states none, as the token specification defines.
const DEFAULT_LIFETIME: u64 = 60;

pub(super) fn request(mut realm: Url, service: Option<&str>, scopes: &Scopes, login: Option<&Login>) -> Request {
    let (service, scopes) = (service.map(|service| ("service", service)), scopes.to_strings());
    let basic = match login.cloned() {
        Some(Login::Token { refresh, .. }) => {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(service).extend_pairs((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))));
            form.extend_pairs([("grant_type", "refresh_token"), ("client_id", "tofumirror")]);
            let body = form.append_pair("refresh_token", refresh.expose()).finish();
            return Request::new(Method::POST, realm).body("application/x-www-form-urlencoded", body);
        }
        Some(Login::Password { username, password }) => Some(Authorization::Basic { username, password }),
        None => None,
    };
    realm.query_pairs_mut().extend_pairs(service).extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
    Request::get(realm).authorized(basic)
}

/// The token and its lifetime. A token is opaque: one that looks like a JWT need not be one.
pub(super) fn parse(reply: &[u8]) -> Option<(Secret, Duration)> {
    #[derive(Deserialize)]
    struct Reply {
        token: Option<String>,
        access_token: Option<String>,
        expires_in: Option<serde_json::Value>,
    }
    let reply: Reply = serde_json::from_slice(reply).ok()?;
    let token = [reply.token, reply.access_token].into_iter().flatten().find(|token| !token.is_empty());
    let token = token.filter(|token| !token.contains(char::is_control))?;
    let lifetime = reply.expires_in.and_then(|lifetime| lifetime.as_u64()).filter(|lifetime| *lifetime > 0);
    Some((Secret::new(token), Duration::from_secs(lifetime.unwrap_or(DEFAULT_LIFETIME))))
}

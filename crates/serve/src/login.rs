//! Decides who is let in, before a request reaches any route that gives content.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, Method, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::{Position, Url};

use crate::failure::NO_LOGIN;
use crate::tokens::{Token, TokenFile};

pub(crate) const ENCODED_QUERY: &str = "%3Fexpires=";

pub(crate) enum Login {
    None,
    Tokens(TokenFile),
    /// The one token of an `exec`. It may be the first segment of the path, since a `host` block has no login of its own.
    Private(Token, String),
}

/// Each request that is let in has one.
#[derive(Clone, Default)]
pub(crate) struct Pass {
    /// What a path has to start with to be let in too.
    pub(crate) prefix: String,
    /// The client's token, and the lifetime of the URLs that it signs.
    signer: Option<(Token, Duration)>,
    /// The folder of the request's path.
    folder: String,
}

/// The line of the token that let a request in, for the access log.
#[derive(Clone, Copy)]
pub(crate) struct TokenLine(pub(crate) usize);

impl Pass {
    /// The link to a file beside the one that was asked for.
    pub(crate) fn link(&self, file: &str) -> String {
        // Terragrunt's provider cache misreads a relative link, but only that works behind a proxy that adds to the path.
        if self.prefix.is_empty() {
            format!("{file}{}", self.query_for(file))
        } else {
            format!("{}{}/{file}", self.prefix, self.folder)
        }
    }

    /// The full URL of the request's folder, without a final slash.
    pub(crate) fn folder_on(&self, server: &Url) -> String {
        format!("{}{}", server[..Position::AfterPath].trim_end_matches('/'), self.folder)
    }

    /// The query for a relative link to `file`, with its `?`. tofu and Terraform send no token with a download.
    pub(crate) fn query_for(&self, file: &str) -> String {
        let sign =
            |(token, lifetime): &(Token, _)| format!("?{}", token.sign(&format!("{}/{file}", self.folder), *lifetime));
        self.signer.as_ref().map(sign).unwrap_or_default()
    }
}

pub(crate) async fn check(State(login): State<Arc<Login>>, mut request: Request, next: Next) -> Response {
    let Some((pass, line)) = admit(&login, &mut request) else {
        // git and OCI clients send a login only after this challenge.
        return ([(WWW_AUTHENTICATE, "Basic realm=\"tofumirror\"")], NO_LOGIN).into_response();
    };
    request.extensions_mut().insert(pass);
    let mut response = next.run(request).await;
    line.map(|line| response.extensions_mut().insert(line));
    response
}

fn admit(login: &Login, request: &mut Request) -> Option<(Pass, Option<TokenLine>)> {
    // Terragrunt's provider cache encodes the `?` of a signed link.
    if request.uri().query().is_none() && request.uri().path().contains(ENCODED_QUERY) {
        *request.uri_mut() = request.uri().path().replacen(ENCODED_QUERY, "?expires=", 1).parse().ok()?;
    }
    let (presented, uri) = (presented(request.headers()), request.uri().clone());
    match login {
        Login::None => Some((Pass { folder: folder(&uri), ..Pass::default() }, None)),
        Login::Private(token, text) => {
            let (first, rest) = uri.path_and_query()?.as_str().strip_prefix('/')?.split_once('/')?;
            if token.is(first.as_bytes()) {
                *request.uri_mut() = format!("/{rest}").parse().ok()?;
            } else if !token.is(&presented?) {
                return None;
            }
            Some((Pass { prefix: format!("/{text}"), signer: None, folder: folder(request.uri()) }, None))
        }
        Login::Tokens(file) => {
            let tokens = file.current();
            let holder = tokens.iter().find(|token| presented.as_ref().is_some_and(|it| token.is(it)));
            if let Some(token) = holder {
                let (signer, folder) = (Some((token.clone(), file.url_lifetime)), folder(&uri));
                return Some((Pass { signer, folder, ..Pass::default() }, Some(TokenLine(token.line))));
            }
            let query = uri.query().filter(|_| [Method::GET, Method::HEAD].contains(request.method()))?;
            let signer = tokens.iter().find(|token| token.has_signed(uri.path(), query))?;
            Some((Pass::default(), Some(TokenLine(signer.line))))
        }
    }
}

fn folder(uri: &Uri) -> String {
    uri.path().rsplit_once('/').unwrap_or_default().0.to_owned()
}

/// A bearer token, or else the password of Basic authentication, or the user name if there is no password.
fn presented(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let login = BASE64_STANDARD.decode(value.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (user, password) = str::from_utf8(&login).ok()?.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.into())
}

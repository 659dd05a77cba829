//! Requests that can be sent again, and responses that are read into memory.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use crate::Authorization;

const API_RESPONSE_LIMIT: u64 = 32 << 20;
/// This many bytes take less time than the handshake of another connection.
const MAX_SMALL_TRANSFER: u64 = 256 << 10;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub(crate) headers: Vec<(HeaderName, String)>,
    /// Sent only to the scheme, host and port of `url`, even after a redirect.
    pub(crate) authorization: Option<Authorization>,
    /// What to try in place of `authorization`, in order.
    pub(crate) alternatives: VecDeque<Option<Authorization>>,
    pub(crate) body: Bytes,
    pub(crate) limit: u64,
    /// The size of a streamed body or of a download, if it is known.
    size: Option<u64>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: Vec::new(),
            authorization: None,
            alternatives: VecDeque::new(),
            body: Bytes::new(),
            limit: API_RESPONSE_LIMIT,
            size: None,
        }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn header(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn authorized(self, authorization: Option<Authorization>) -> Self {
        Self { authorization, ..self }
    }

    /// Another credential, or none, to try if the host of the URL refuses the request.
    pub fn or_authorized(mut self, authorization: Option<Authorization>) -> Self {
        if authorization != self.authorization {
            self.alternatives.push_back(authorization);
        }
        self
    }

    /// A request with a body follows no redirect to another host, since the body may be a secret.
    pub fn body(self, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self.header(header::CONTENT_TYPE, content_type) }
    }

    /// The largest response to accept, in bytes.
    pub fn limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    /// How many bytes will be uploaded or downloaded.
    pub fn size(self, size: u64) -> Self {
        Self { size: Some(size), ..self }
    }

    pub(crate) fn is_small(&self) -> bool {
        self.size.is_some_and(|size| size <= MAX_SMALL_TRANSFER)
    }
}

pub struct Response {
    pub status: StatusCode,
    /// Where the redirects ended.
    pub url: Url,
    pub body: Bytes,
    pub(crate) headers: HeaderMap,
}

impl Response {
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).into_iter().filter_map(text)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).next()
    }

    pub fn location(&self) -> Option<Url> {
        self.url.join(self.header("location")?).ok()
    }
}

/// Servers put UTF-8 in a `Location`, which `HeaderValue::to_str` would refuse.
pub(crate) fn text(value: &HeaderValue) -> Option<&str> {
    str::from_utf8(value.as_bytes()).ok()
}

pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

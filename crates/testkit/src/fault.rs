//! The ways in which one request can go wrong.

use std::io;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use futures::{StreamExt, future, stream};
use hyper::Method;
use hyper::header::CONTENT_LENGTH;

use crate::Gate;
use crate::server::{Handler, drain, header, refusal, respond};

/// What happens to a request in place of its usual reply.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This status with no body; the request has no effect.
    Status(u16),
    /// This status with an OCI error code and message, such as a full quota's 403 `DENIED`.
    Refuse(u16, &'static str, &'static str),
    /// 429 with a `Retry-After` of this many seconds.
    Throttle(u32),
    /// 200 with these bytes.
    Body(Vec<u8>),
    /// The request takes effect, and then a gateway answers 502.
    LostReply,
    /// The connection closes without a reply, in mid-upload if there is one; the request has no effect.
    Drop,
    /// The request takes effect, and the connection closes halfway through the body, or before a reply that has none.
    Cut,
    /// Like `Cut`, but the connection stays open and silent.
    Stall,
    /// One byte in the middle of the reply's body is wrong. A reply without a body is unchanged.
    Corrupt,
    /// The request is answered as usual, but only once the gate opens.
    Hold(Gate),
}

impl Fault {
    /// An error closes the connection.
    pub(crate) async fn apply(self, request: Request, handler: &Handler) -> io::Result<Response> {
        let reply = match self {
            Self::Status(status) => respond(status, &[], ()),
            Self::Refuse(status, code, message) => refusal(status, code, message),
            Self::Throttle(seconds) => respond(429, &[("retry-after", &seconds.to_string())], ()),
            Self::Body(bytes) => respond(200, &[("content-type", "application/json")], bytes),
            Self::Drop => return Err(io::ErrorKind::ConnectionAborted.into()),
            Self::Hold(gate) => {
                gate.pass().await;
                return Ok(handler(request).await);
            }
            Self::LostReply => {
                handler(request).await;
                return Ok(respond(502, &[], ()));
            }
            Self::Cut | Self::Stall | Self::Corrupt => return self.damage_body(request, handler).await,
        };
        Ok(drain(request, reply).await)
    }

    async fn damage_body(self, request: Request, handler: &Handler) -> io::Result<Response> {
        let is_head = request.method() == Method::HEAD;
        let (mut parts, body) = handler(request).await.into_parts();
        let declared = header(&parts.headers, "content-length").and_then(|length| length.parse().ok());
        let (length, body) = if let Some(length) = declared.or(body.size_hint().exact()) {
            (usize::try_from(length).unwrap(), body)
        } else {
            let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
            (bytes.len(), bytes.into())
        };

        let body = match (&self, is_head || length == 0) {
            (Self::Corrupt, true) => return Ok(Response::from_parts(parts, body)),
            (_, true) => return Err(self.end().await),
            (Self::Corrupt, false) => flip(body, length / 2),
            (_, false) => {
                let end = stream::once(async move { Err(axum::Error::new(self.end().await)) });
                Body::from_stream(prefix(body, length / 2).chain(end))
            }
        };
        parts.headers.insert(CONTENT_LENGTH, length.into());
        Ok(Response::from_parts(parts, body))
    }

    async fn end(&self) -> io::Error {
        if matches!(self, Self::Stall) {
            future::pending::<()>().await;
        }
        // The server flushes only when a body makes it wait; without that, the first half would be lost too.
        tokio::time::sleep(Duration::from_millis(20)).await;
        io::ErrorKind::ConnectionAborted.into()
    }
}

fn prefix(body: Body, length: usize) -> impl futures::Stream<Item = Result<Bytes, axum::Error>> {
    body.into_data_stream().scan(length, |left, chunk| {
        let chunk = (*left > 0).then_some(chunk);
        future::ready(chunk.map(|chunk| {
            let mut chunk = chunk?;
            chunk.truncate(*left);
            *left -= chunk.len();
            Ok(chunk)
        }))
    })
}

fn flip(body: Body, position: usize) -> Body {
    let mut offset = 0;
    Body::from_stream(body.into_data_stream().map(move |chunk| {
        let mut chunk = Vec::from(chunk?);
        if let Some(byte) = position.checked_sub(offset).and_then(|index| chunk.get_mut(index)) {
            *byte ^= 1;
        }
        offset += chunk.len();
        Ok::<_, axum::Error>(chunk)
    }))
}

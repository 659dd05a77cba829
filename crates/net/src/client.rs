//! Sends requests and follows their redirects, sending each credential only to the host that it is for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION};
use reqwest::{Method, RequestBuilder, Version};
use tokio::task::JoinSet;
use url::{Origin, Url};

use crate::error::is_transient;
use crate::host::{Host, Http2};
use crate::message::{retry_after, text};
use crate::{Authorization, Cause, Error, Permit, Request, Response, Settings, gzip, proxy, redacted, watched};

const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    settings: Settings,
    no_proxy: String,
    /// By whether they use the proxy, and then by whether they offer HTTP/2. Each is built on first use, so that work on
    /// local stores needs no root certificates.
    clients: [[OnceLock<Result<reqwest::Client, Cause>>; 2]; 2],
    hosts: Mutex<HashMap<Origin, Arc<Host>>>,
}

impl Client {
    /// A client that uses the proxy named by `HTTPS_PROXY` and the related variables, if any.
    pub fn new(settings: Settings) -> Self {
        Self::with_no_proxy(settings, "")
    }

    /// A client that ignores those variables.
    pub fn without_proxy(settings: Settings) -> Self {
        Self::with_no_proxy(settings, "*")
    }

    /// Like [`Client::new`]. `no_proxy` is the value of `NO_PROXY`, whose ports and wildcards then apply too.
    pub fn with_no_proxy(settings: Settings, no_proxy: &str) -> Self {
        let (clients, hosts) = Default::default();
        Self(Arc::new(Shared { settings, no_proxy: no_proxy.to_owned(), clients, hosts }))
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Sends the request and retries until it has a complete response with a status that is not transient.
    pub async fn send(&self, request: &Request) -> Result<Response, Error> {
        self.follow(request, request.method == Method::HEAD, |hop| async move {
            let response = self.retry_as(&hop.method, &hop.url, || self.send_hop(&hop)).await?;
            Ok((response.status, response.location(), response))
        })
        .await
    }

    /// One attempt with a streamed body, which is opened anew after a redirect. The caller holds an upload permit.
    pub async fn send_stream<E: From<Error> + Send + 'static>(
        &self,
        request: &Request,
        length: u64,
        open: impl Fn() -> BoxStream<'static, Result<Bytes, E>>,
    ) -> Result<Response, E> {
        let open = &open;
        self.follow(&request.clone().size(length), false, |hop| async move {
            let builder = self.builder(&hop)?.header(CONTENT_LENGTH, length);
            let response = watched(&hop.url, self.settings().timeout, started(open()), |body| async {
                Ok(self.check_response(&hop, builder.body(reqwest::Body::wrap_stream(body)).send().await)?)
            })
            .await?;
            let response = self.read(&hop, response).await?;
            Ok((response.status, response.location(), response))
        })
        .await
    }

    /// Waits until the limit on concurrent uploads to the host of `url` allows another.
    pub async fn upload_permit(&self, url: &Url) -> Permit {
        self.host(url).uploads.acquire().await
    }

    pub(crate) fn host(&self, url: &Url) -> Arc<Host> {
        let mut hosts = self.0.hosts.lock().unwrap();
        hosts.entry(url.origin()).or_insert_with(|| Arc::new(Host::new(self.settings().connections))).clone()
    }

    /// Calls `send` for each hop. Only content that is checked by digest may `downgrade` to plain HTTP.
    pub(crate) async fn follow<T, E: From<Error>, F>(
        &self,
        request: &Request,
        downgrade: bool,
        send: impl Fn(Request) -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<(reqwest::StatusCode, Option<Url>, T), E>>,
    {
        let refuse = |reason: String| Err(Error::new(&request.url, Cause::Refused(reason)).into());
        let (mut hop, mut authorization) = (request.clone(), request.authorization.clone());
        let mut rejection = None;
        for _ in 0..MAX_REDIRECTS {
            let (status, location, reply) = send(hop.clone()).await?;
            // Some servers answer 404 to hide what a client may not read, and S3 answers a needless login with 400.
            let is_refusal = matches!(status.as_u16(), 400 | 401 | 403 | 404);
            if is_refusal
                && hop.url.origin() == request.url.origin()
                && let Some(alternative) = hop.alternatives.pop_front()
            {
                if status == reqwest::StatusCode::UNAUTHORIZED {
                    rejection = Some(reply);
                }
                authorization = alternative;
                hop.authorization.clone_from(&authorization);
                continue;
            }
            let Some(next) = location.filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308)) else {
                // A rejected login says more than the refusal of the attempt after it.
                return Ok(rejection.filter(|_| is_refusal).unwrap_or(reply));
            };
            let same_origin = next.origin() == request.url.origin();
            if next.scheme() != "https" && hop.url.scheme() == "https" && !downgrade {
                return refuse(format!("it redirects to `{}`, which is not HTTPS", redacted(&next)));
            }
            if !same_origin && !request.body.is_empty() {
                return refuse(format!("it redirects a request body to another host, `{}`", redacted(&next)));
            }
            hop.url = next;
            let own = Authorization::take_from(&mut hop.url);
            hop.authorization = own.or_else(|| authorization.clone().filter(|_| same_origin));
        }
        refuse(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    async fn send_hop(&self, request: &Request) -> Result<Response, Error> {
        let _permit = self.host(&request.url).request_permit().await;
        self.read(request, self.start(&request.clone().size(0)).await?).await
    }

    /// Sends one request and waits for the headers of its response.
    pub(crate) async fn start(&self, request: &Request) -> Result<reqwest::Response, Error> {
        let mut builder = self.builder(request)?;
        if matches!(request.method, Method::POST | Method::PUT) {
            builder = builder.header(CONTENT_LENGTH, request.body.len()).body(request.body.clone());
        }
        self.check_response(request, self.with_timeout(&request.url, builder.send()).await?)
    }

    fn builder(&self, request: &Request) -> Result<RequestBuilder, Error> {
        let use_proxy = !proxy::is_bypassed(&request.url, &self.0.no_proxy);
        let may_multiplex = self.host(&request.url).is_offered_http2(request.is_small());
        let http = self.0.clients[usize::from(use_proxy)][usize::from(may_multiplex)].get_or_init(|| {
            let built = self.settings().build(use_proxy, may_multiplex);
            built.map_err(|error| Error::from_reqwest(&request.url, error).cause)
        });
        let http = http.as_ref().map_err(|cause| Error::new(&request.url, cause.clone()))?;
        let mut builder = http.request(request.method.clone(), request.url.clone());
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let Some(authorization) = &request.authorization else { return Ok(builder) };
        let unusable = || Cause::Refused("the token for this host contains a control character".to_owned());
        Ok(builder.header(AUTHORIZATION, authorization.header().ok_or_else(|| Error::new(&request.url, unusable()))?))
    }

    fn check_response(
        &self,
        request: &Request,
        sent: reqwest::Result<reqwest::Response>,
    ) -> Result<reqwest::Response, Error> {
        if request.is_small() {
            self.host(&request.url).record_http2(match sent.as_ref().map(reqwest::Response::version) {
                Ok(Version::HTTP_2) => Http2::Used,
                Ok(_) => Http2::Declined,
                Err(_) => Http2::Failed,
            });
        }
        let response = sent.map_err(|error| Error::from_reqwest(&request.url, error))?;
        let status = response.status();
        tracing::debug!("{} {} {}", request.method, redacted(&request.url), status.as_u16());
        if is_transient(status) {
            return Err(Error::new(
                &request.url,
                Cause::Status { status, retry_after: retry_after(response.headers()) },
            ));
        }
        self.host(&request.url).health(&request.method).record_response();
        Ok(response)
    }

    pub(crate) async fn read(&self, request: &Request, mut response: reqwest::Response) -> Result<Response, Error> {
        let announced = response.content_length().filter(|_| request.method != Method::HEAD).unwrap_or(0);
        let mut body = BytesMut::new();
        loop {
            if announced.max(body.len() as u64) > request.limit {
                return Err(Error::new(&request.url, Cause::TooLarge(request.limit)));
            }
            let Some(piece) = self.piece(&request.url, &mut response).await? else { break };
            body.extend_from_slice(&piece);
        }
        let headers = std::mem::take(response.headers_mut());
        if gzip::is_encoded(&headers) && !body.is_empty() {
            let mut pieces = gzip::decode(&request.url, stream::iter([Ok(body.split().freeze())]).boxed());
            while let Some(piece) = pieces.try_next().await? {
                body.extend_from_slice(&piece);
                if body.len() as u64 > request.limit {
                    return Err(Error::new(&request.url, Cause::TooLarge(request.limit)));
                }
            }
        }
        Ok(Response { status: response.status(), url: request.url.clone(), headers, body: body.freeze() })
    }

    pub(crate) async fn piece(&self, url: &Url, response: &mut reqwest::Response) -> Result<Option<Bytes>, Error> {
        self.with_timeout(url, response.chunk()).await?.map_err(|error| Error::from_reqwest(url, error))
    }

    async fn with_timeout<T>(&self, url: &Url, step: impl Future<Output = T>) -> Result<T, Error> {
        let timeout = self.settings().timeout;
        tokio::time::timeout(timeout, step).await.map_err(|_| Error::new(url, Cause::Stalled(timeout)))
    }
}

/// Reads the first piece at once. If the body is a download, that connects while the upload does.
fn started<T: Send + 'static>(body: BoxStream<'static, T>) -> BoxStream<'static, T> {
    let task: JoinSet<_> = [body.into_future()].into_iter().collect();
    let parts = stream::once(task.join_all()).flat_map(stream::iter);
    parts.flat_map(|(first, rest)| stream::iter(first).chain(rest)).boxed()
}

pub(crate) fn location(response: &reqwest::Response) -> Option<Url> {
    response.url().join(text(response.headers().get(LOCATION)?)?).ok()
}

//! A loopback HTTP/1.1 server that logs each request and applies its fault, and the pieces of its replies.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::StreamExt;
use futures::future::BoxFuture;
use hyper::HeaderMap;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::either::Either;

use crate::runtime::RUNTIME;
use crate::{Traffic, tls, traffic};

pub(crate) type Handler = Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transport {
    Tls,
    Plain,
}

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    task: Mutex<Option<JoinHandle<()>>>,
    /// Holds the port of a stopped server without listening, so that another test's server does not get it.
    reservation: TcpSocket,
}

impl Server {
    /// Hands each connection on a free port to `serve`.
    pub(crate) fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = RUNTIME.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let address = listener.local_addr().unwrap();
        let task = RUNTIME.spawn(async move {
            // Owned by this task, so that stopping it also ends the connections.
            let mut connections = JoinSet::new();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(serve(stream));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, task: Mutex::new(Some(task)), reservation: TcpSocket::new_v4().unwrap() }
    }

    pub(crate) fn http<S, F>(
        transport: Transport,
        traffic: &Traffic,
        state: &Arc<S>,
        answer: fn(Arc<S>, Request) -> F,
    ) -> Self
    where
        S: Send + Sync + 'static,
        F: Future<Output = Response> + Send + 'static,
    {
        let (traffic, state) = (traffic.clone(), state.clone());
        let handler: Handler = Arc::new(move |request| Box::pin(answer(state.clone(), request)));
        let acceptor = (transport == Transport::Tls).then(tls::acceptor);
        Self::listen(move |stream| {
            let (traffic, handler, acceptor) = (traffic.clone(), handler.clone(), acceptor.clone());
            async move {
                let stream = match acceptor {
                    Some(acceptor) => {
                        let Ok(stream) = acceptor.accept(stream).await else { return };
                        Either::Left(stream)
                    }
                    None => Either::Right(stream),
                };
                let service =
                    hyper::service::service_fn(|request| exchange(request.map(Body::new), &traffic, &handler));
                traffic.connect();
                // Many tests break connections on purpose, so this is not an error.
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
                traffic.disconnect();
            }
        })
    }

    /// Returns once the port refuses connections.
    pub(crate) fn stop(&self) {
        if let Some(task) = self.task.lock().unwrap().take() {
            task.abort();
            let _ = RUNTIME.block_on(task);
            let _ = self.reservation.set_reuseaddr(true).and_then(|()| self.reservation.bind(self.address));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn exchange(request: Request, traffic: &Traffic, handler: &Handler) -> io::Result<Response> {
    let headers = request.headers();
    let (ticket, fault) = traffic.arrive(traffic::Request {
        method: request.method().to_string(),
        path: request.uri().path().into(),
        query: request.uri().query().unwrap_or_default().into(),
        host: header(headers, "host").unwrap_or_default().into(),
        range: header(headers, "range").map(String::from),
        has_authorization: headers.contains_key("authorization"),
        status: None,
    });
    let response = match fault {
        Some(fault) => fault.apply(request, handler).await?,
        None => handler(request).await,
    };
    traffic.answer(ticket, response.status().as_u16());
    Ok(response)
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The values of one field of a query or a form.
pub(crate) fn field(form: &str, name: &str) -> Vec<String> {
    url::form_urlencoded::parse(form.as_bytes()).filter(|(key, _)| key == name).map(|(_, value)| value.into()).collect()
}

pub(crate) fn respond(status: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Response {
    let builder = Response::builder().status(status);
    headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value)).body(body.into()).unwrap()
}

pub(crate) fn respond_json(status: u16, body: &Value) -> Response {
    respond(status, &[("content-type", "application/json")], body.to_string())
}

/// An error in the distribution specification's format.
pub(crate) fn refusal(status: u16, code: &str, message: &str) -> Response {
    respond_json(status, &json!({ "errors": [{ "code": code, "message": message }] }))
}

/// Reads an unwanted upload to its end first, or the client could see a reset in place of `reply`.
pub(crate) async fn drain(request: Request, reply: Response) -> Response {
    let mut body = request.into_body().into_data_stream();
    while let Some(Ok(_)) = body.next().await {}
    reply
}

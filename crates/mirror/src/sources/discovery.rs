//! Remote service discovery, and requests to the discovered services with each host's token.

use std::sync::OnceLock;

use logins::{DownloadLogins, origin_token};
use model::{Hostname, Program};
use net::{Authorization, Request, Response, StatusCode, Url};
use oci::Memo;
use package::signed_at;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Error, Unusable, Usage};
use crate::network::Network;
use crate::provenance::last_modified;

pub(super) struct Discovery {
    network: Network,
    services: Memo<(Hostname, &'static str), Result<Service, Error>>,
    tokens: Memo<Hostname, Result<Option<Authorization>, Error>>,
    logins: OnceLock<DownloadLogins>,
}

#[derive(Clone)]
pub(super) struct Service {
    host: Hostname,
    base: Url,
    token: Option<Authorization>,
}

impl Discovery {
    /// Fails if the CLI configuration is broken, so that this is reported once and not for every item.
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        network.user.cli_config()?;
        Ok(Self {
            network: network.clone(),
            services: Memo::default(),
            tokens: Memo::default(),
            logins: OnceLock::new(),
        })
    }

    /// `id` is `providers.v1` or `modules.v1`.
    pub(super) async fn service(&self, host: &Hostname, id: &'static str) -> Result<Service, Error> {
        self.services.get((host.clone(), id), self.discover(host, id)).await
    }

    /// The service that is known to be at `base`.
    pub(super) async fn service_at(&self, base: &Url) -> Result<Service, Error> {
        let host = Hostname::from_ascii(base.authority()).map_err(Usage::InvalidName)?;
        Ok(Service { token: self.token(&host).await?, host, base: base.clone() })
    }

    /// What the host itself says of its services, and the URL that those are relative to.
    pub(super) async fn document(&self, host: &Hostname) -> Result<(Map<String, Value>, Url), Error> {
        let service = self.well_known(host).await?;
        match self.get(&service, service.base.clone()).await? {
            Some(response) => Ok((json(&response)?, response.url)),
            None => Ok((Map::new(), service.base)),
        }
    }

    async fn well_known(&self, host: &Hostname) -> Result<Service, Error> {
        let base = parse_url(&format!("https://{}/.well-known/terraform.json", host.ascii()))?;
        Ok(Service { host: host.clone(), base, token: self.token(host).await? })
    }

    async fn discover(&self, host: &Hostname, id: &'static str) -> Result<Service, Error> {
        let mut service = self.well_known(host).await?;
        let (found, configured) = if let Some(services) = self.network.user.cli_config()?.hosts.get(host) {
            (services.get(id).cloned(), true)
        } else {
            let services;
            (services, service.base) = self.document(host).await?;
            (services.get(id).and_then(Value::as_str).map(str::to_owned), false)
        };
        let found = found.ok_or_else(|| Unusable::NoService { host: host.clone(), service: id, configured })?;
        service.base = web_url(&service.base, &found)?;
        if !service.base.username().is_empty() || service.base.password().is_some() {
            return Err(Unusable::UserInServiceUrl { host: host.clone(), service: id }.into());
        }
        Ok(service)
    }

    async fn token(&self, host: &Hostname) -> Result<Option<Authorization>, Error> {
        self.tokens
            .get(host.clone(), async { Ok(origin_token(&self.network.user, host).await?.map(Authorization::Bearer)) })
            .await
    }

    /// `None` for a 404.
    pub(super) async fn get(&self, service: &Service, url: Url) -> Result<Option<Response>, Error> {
        let response = self.network.client.send(&Request::get(url).authorized(service.token.clone())).await?;
        match response.status {
            status if status.is_success() => Ok(Some(response)),
            StatusCode::NOT_FOUND => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(self.refusal(service, status)?.into()),
            status => Err(net::Error::from_status(&response.url, status).into()),
        }
    }

    fn refusal(&self, service: &Service, status: StatusCode) -> Result<Unusable, Error> {
        let (host, had_token) = (service.host.clone(), service.token.is_some());
        // OpenTofu's registry has no tokens, but a `host` block may put a private one in its place.
        let is_replaced = self.network.user.cli_config()?.hosts.contains_key(&host);
        let uses_tokens = is_replaced && (had_token || status == StatusCode::UNAUTHORIZED);
        Ok(if host == Program::Tofu.registry() && !uses_tokens {
            Unusable::Blocked { host, status, is_replaced }
        } else {
            Unusable::Unauthorized { host, status, had_token }
        })
    }

    /// A request for a file that a reply points to. It carries a credential only to the host that it is for.
    pub(super) fn asset(&self, service: &Service, url: Url) -> Result<Request, Error> {
        let token = if url.origin() == service.base.origin() {
            service.token.clone()
        } else {
            let configured = Hostname::from_ascii(url.authority()).ok().filter(|_| url.scheme() == "https");
            let config = self.network.user.cli_config()?;
            let token = configured.and_then(|host| config.tokens.get(&host));
            token.map(|token| Authorization::Bearer(net::Secret::new(token)))
        };
        Ok(self.logins.get_or_init(|| DownloadLogins::load(&self.network.user)).request(url, token))
    }

    /// Gets a small file that a reply points to.
    pub(super) async fn small_file(&self, service: &Service, url: Url) -> Result<Response, Error> {
        successful(self.network.client.send(&self.asset(service, url)?).await?)
    }
}

impl Service {
    /// Each segment stays one segment, whatever characters it contains.
    pub(super) fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        url
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url, Error> {
    text.parse().map_err(|cause| Usage::InvalidUrl { url: text.to_owned(), cause }.into())
}

/// Resolves a URL from a reply, which may be relative but must be HTTP or HTTPS.
pub(super) fn web_url(base: &Url, text: &str) -> Result<Url, Error> {
    let url = base.join(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    url.ok_or_else(|| Unusable::NotAnHttpUrl { url: net::redacted(base) }.into())
}

/// Resolves a module's location if it is relative. Any other start belongs to one of go-getter's own spellings.
pub(super) fn module_location(base: &Url, text: &str) -> Result<String, Error> {
    let is_relative = ["/", "./", "../"].iter().any(|start| text.starts_with(start));
    Ok(if is_relative { web_url(base, text)?.into() } else { text.to_owned() })
}

/// The latest date of a checksum list and its signature. A signer can backdate the signature, but not the upload.
pub(super) fn date_of(checksums: &Response, signature: &Response) -> Option<u64> {
    let uploaded_at = |file: &Response| last_modified(file.header("last-modified"));
    uploaded_at(checksums).max(uploaded_at(signature)).max(signed_at(&signature.body))
}

pub(super) fn successful(response: Response) -> Result<Response, Error> {
    if !response.status.is_success() {
        return Err(net::Error::from_status(&response.url, response.status).into());
    }
    Ok(response)
}

pub(super) fn json<T: DeserializeOwned>(response: &Response) -> Result<T, Error> {
    serde_json::from_slice(&response.body)
        .map_err(|error| Unusable::InvalidReply { url: net::redacted(&response.url), reason: error.to_string() }.into())
}

//! Answers a registry's challenge: Basic, or a token that is scoped to one repository.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use net::{Authorization, Method, Request, Response, Secret, StatusCode, Url};
use serde::Deserialize;

use super::Registry;
use crate::{Action, Descriptor, Error, Refusal};

/// A token's lifetime in seconds if the token service states none, as the token specification defines.
const DEFAULT_LIFETIME: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Pull,
    Push,
    Delete,
}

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

#[derive(Clone, PartialEq)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl Challenge {
    fn of(response: &Response) -> Option<Self> {
        let parsed = response.headers("www-authenticate").filter_map(|text| http_auth::parse_challenges(text).ok());
        let offered: Vec<_> = parsed.flatten().collect();
        let scheme = |name: &str| offered.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case(name));
        let Some(bearer) = scheme("bearer") else { return scheme("basic").map(|_| Self::Basic) };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        Some(Self::Bearer { realm: parameter("realm")?, service: parameter("service") })
    }
}

/// The authentication state of one repository.
pub(super) struct Session {
    registry: Arc<Registry>,
    name: String,
    scope: String,
    /// A URL that is requested only to find out whether a password is accepted.
    probe: Url,
    state: tokio::sync::Mutex<State>,
    login: std::sync::Mutex<Option<String>>,
}

#[derive(Default)]
struct State {
    grant: Option<Grant>,
    /// Goes up with each grant, so that requests which fail together renew it once.
    generation: u64,
    /// Kept so that each request does not ask again.
    failure: Option<(Instant, Error)>,
}

struct Grant {
    authorization: Option<Authorization>,
    renew_at: Option<Instant>,
}

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<serde_json::Value>,
}

impl Session {
    pub(super) fn new(registry: Arc<Registry>, name: &str, path: &str, access: Access) -> Self {
        let actions = match access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
            Access::Delete => "pull,push,delete",
        };
        let (scope, state, login) = (format!("repository:{path}:{actions}"), State::default().into(), None.into());
        let probe = registry.url(path, &["blobs", &Descriptor::empty_config().digest.to_string()]);
        Self { registry, name: name.to_owned(), scope, probe, state, login }
    }

    /// Where the credential in use came from.
    pub(super) fn login(&self) -> Option<String> {
        self.login.lock().unwrap().clone()
    }

    /// A refusal that came without an explanation.
    pub(super) fn refusal(&self, action: Action, status: StatusCode) -> Refusal {
        let (repository, login, code, message) = (self.name.clone(), self.login(), String::new(), String::new());
        Refusal { action, repository, status, code, message, login, login_rejected: false }
    }

    /// Calls `send` with the right authorization for `url`, and again with a new one after a 401.
    pub(super) async fn authorized<F>(
        &self,
        url: &Url,
        send: impl Fn(Option<Authorization>) -> F,
    ) -> Result<Response, Error>
    where
        F: Future<Output = Result<Response, Error>>,
    {
        // An upload location or a page link may be on another host, which gets no credential.
        if url.origin() != self.registry.base.origin() {
            return send(None).await;
        }
        let mut refusals = 0;
        loop {
            let (authorization, generation) = self.current().await?;
            let response = send(authorization.clone()).await?;
            // ECR answers a password that has expired with 403.
            let expired = response.status == StatusCode::FORBIDDEN
                && matches!(authorization, Some(Authorization::Basic { .. }))
                && refusals == 0;
            let ours = response.url.origin() == url.origin();
            if !ours || (response.status != StatusCode::UNAUTHORIZED && !expired) || refusals == 3 {
                return Ok(response);
            }
            refusals += 1;
            if let Some(challenge) = Challenge::of(&response) {
                *self.registry.challenge.lock().unwrap() = Some(challenge);
            }
            if self.renew(generation, authorization.is_some()).await? == authorization {
                return Ok(response);
            }
        }
    }

    pub(super) async fn current(&self) -> Result<(Option<Authorization>, u64), Error> {
        let mut state = self.state.lock().await;
        if state.grant.as_ref().is_none_or(|grant| grant.renew_at.is_some_and(|due| due <= Instant::now())) {
            self.replace(&mut state, false).await?;
        }
        Ok((state.grant.as_ref().and_then(|grant| grant.authorization.clone()), state.generation))
    }

    /// Replaces the grant of `generation`, unless another request has done so.
    pub(super) async fn renew(&self, generation: u64, refused: bool) -> Result<Option<Authorization>, Error> {
        let mut state = self.state.lock().await;
        if state.generation == generation {
            self.replace(&mut state, refused).await?;
        }
        Ok(state.grant.as_ref().and_then(|grant| grant.authorization.clone()))
    }

    async fn replace(&self, state: &mut State, refused: bool) -> Result<(), Error> {
        if let Some((_, error)) = state.failure.as_ref().filter(|(when, _)| when.elapsed().as_secs() < DEFAULT_LIFETIME)
        {
            return Err(error.clone());
        }
        let Some(challenge) = self.registry.challenge.lock().unwrap().clone() else { return Ok(()) };
        let mut grant = self.obtain(&challenge, refused, state.generation == 0).await;
        if state.generation > 0 && !refused && matches!(grant, Err(Error::Refused(_))) {
            // The credential worked earlier in this run, so it may have been rotated since.
            grant = self.obtain(&challenge, true, false).await;
        }
        match grant {
            Ok(grant) => *state = State { grant: Some(grant), generation: state.generation + 1, failure: None },
            Err(error @ Error::Network(_)) => return Err(error),
            Err(error) => return Err(state.failure.insert((Instant::now(), error)).1.clone()),
        }
        Ok(())
    }

    async fn obtain(&self, challenge: &Challenge, again: bool, first: bool) -> Result<Grant, Error> {
        let credential = self.registry.keychain.credential(&self.name, again).await;
        let credential = credential.map_err(|reason| self.credential_error(reason))?;
        *self.login.lock().unwrap() = credential.as_ref().map(|credential| credential.source.clone());
        let without_expiry = |authorization| Ok(Grant { authorization, renew_at: None });
        match (challenge, credential.map(|credential| credential.login)) {
            (_, Some(Login::Token { access: Some(token), .. })) if first => {
                without_expiry(Some(Authorization::Bearer(token)))
            }
            (Challenge::Basic, Some(ref login @ Login::Password { ref username, ref password })) => {
                let basic = Some(Authorization::Basic { username: username.clone(), password: password.clone() });
                if !self.registry.lockout.tries(login).is_accepted() {
                    self.log_in(login, &Request::new(Method::HEAD, self.probe.clone()).authorized(basic.clone()))
                        .await?;
                }
                without_expiry(basic)
            }
            (Challenge::Basic, _) => without_expiry(None),
            (Challenge::Bearer { realm, service }, login) => self.exchange(realm, service.as_deref(), login).await,
        }
    }

    /// Sends a request that carries `login`, unless it has been rejected too often already.
    async fn log_in(&self, login: &Login, request: &Request) -> Result<Response, Error> {
        let response = self.registry.lockout.tries(login).send(self.registry.client.send(request)).await?;
        response.filter(|response| response.status != StatusCode::UNAUTHORIZED).ok_or_else(|| {
            let refusal = self.refusal(Action::LogIn, StatusCode::UNAUTHORIZED);
            Error::Refused(Box::new(Refusal { login_rejected: true, ..refusal }))
        })
    }

    async fn exchange(&self, realm: &str, service: Option<&str>, login: Option<Login>) -> Result<Grant, Error> {
        let mut url = self
            .registry
            .base
            .join(realm)
            .map_err(|_| self.credential_error("the URL of its token service is not valid"))?;
        let plain_http_allowed = self.registry.settings.plain_http && url.host() == self.registry.base.host();
        if url.scheme() != "https" && login.is_some() && !plain_http_allowed {
            let realm = net::redacted(&url);
            return Err(self
                .credential_error(format!("its token service `{realm}` uses plain HTTP, so no credential was sent")));
        }
        let fields = service.map(|service| ("service", service)).into_iter().chain([("scope", self.scope.as_str())]);
        let request = match login.clone() {
            Some(Login::Token { refresh, .. }) => {
                let grant = [("grant_type", "refresh_token"), ("client_id", "tofumirror")];
                let mut form = url::form_urlencoded::Serializer::new(String::new());
                form.extend_pairs(fields.chain(grant)).append_pair("refresh_token", refresh.expose());
                Request::new(Method::POST, url).body("application/x-www-form-urlencoded", form.finish())
            }
            Some(Login::Password { username, password }) => {
                url.query_pairs_mut().extend_pairs(fields);
                Request::get(url).authorized(Some(Authorization::Basic { username, password }))
            }
            None => {
                url.query_pairs_mut().extend_pairs(fields);
                Request::get(url)
            }
        };
        let asked = Instant::now();
        let response = match &login {
            Some(login) => self.log_in(login, &request).await?,
            None => self.registry.client.send(&request).await?,
        };
        if !response.status.is_success() {
            // The body stays out of the message, since a token service may echo what it was sent.
            return Err(Error::Refused(Box::new(Refusal {
                login_rejected: response.status != StatusCode::FORBIDDEN,
                ..self.refusal(Action::GetToken, response.status)
            })));
        }
        let no_token = || self.credential_error("its token service did not return a token");
        let reply: TokenReply = serde_json::from_slice(&response.body).map_err(|_| no_token())?;
        let token = [reply.token, reply.access_token].into_iter().flatten().find(|token| !token.is_empty());
        let token = token.filter(|token| !token.contains(char::is_control)).ok_or_else(no_token)?;
        let lifetime = reply
            .expires_in
            .and_then(|lifetime| lifetime.as_u64())
            .filter(|lifetime| *lifetime > 0)
            .unwrap_or(DEFAULT_LIFETIME);
        // Renewed early, so that a large upload does not start with a token that is about to expire.
        let renew_at = asked.checked_add(Duration::from_secs(lifetime) / 4 * 3);
        Ok(Grant { authorization: Some(Authorization::Bearer(Secret::new(token))), renew_at })
    }

    fn credential_error(&self, reason: impl Into<String>) -> Error {
        let registry = self.name.split('/').next().unwrap_or_default().to_owned();
        Error::Credential { registry, reason: reason.into() }
    }
}

//! Answers a registry's challenge for one repository: with a password, or with a token for no more than is needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use net::{Authorization, Method, Request, Response, StatusCode, Url};

use super::challenge::{Challenge, Scopes};
use super::host::Registry;
use super::keychain::Login;
use super::token;
use crate::{Action, Descriptor, Error, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Pull,
    /// Reads a repository that a real run would push to, and that may not exist yet.
    Preview,
    /// Asks for a token that can push only at the first write, because on Quay and GitLab that creates the repository.
    Push,
    Delete,
}

/// The authentication state of one repository.
pub(super) struct Session {
    registry: Arc<Registry>,
    name: String,
    path: String,
    access: Access,
    state: tokio::sync::Mutex<State>,
    login: std::sync::Mutex<Option<String>>,
    /// Whether the token service has issued a token, and so has not rejected the login.
    has_token: AtomicBool,
    /// Whether a request has succeeded, after which a denial cannot mean that the repository is absent.
    has_had_access: AtomicBool,
}

#[derive(Default)]
struct State {
    scopes: Scopes,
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

impl Session {
    pub(super) fn new(registry: Arc<Registry>, name: &str, path: &str, access: Access) -> Self {
        let actions = if access == Access::Delete { "pull,push,delete" } else { "pull" };
        let mut session = Self::unscoped(registry, name, path, access);
        session.state.get_mut().scopes = Scopes::default().with(&session.scope(actions));
        session
    }

    /// Uses the repository's credential to list all the repositories of its registry.
    pub(super) fn for_catalog(registry: Arc<Registry>, name: &str, path: &str) -> Self {
        let mut session = Self::unscoped(registry, name, path, Access::Pull);
        session.state.get_mut().scopes = Scopes::default().with("registry:catalog:*");
        session
    }

    /// Uses the repository's credential to push to it, and to pull from the repository at the path `from`.
    pub(super) fn for_mount(registry: Arc<Registry>, name: &str, path: &str, from: &str) -> Self {
        let mut session = Self::unscoped(registry, name, path, Access::Push);
        let scopes = Scopes::default().with(&format!("repository:{from}:pull")).with(&session.scope("pull,push"));
        session.state.get_mut().scopes = scopes;
        session
    }

    /// Uses the repository's credential, but asks only for the scopes that the registry names.
    pub(super) fn unscoped(registry: Arc<Registry>, name: &str, path: &str, access: Access) -> Self {
        let (state, login, has_token, has_had_access) = Default::default();
        Self { registry, name: name.to_owned(), path: path.to_owned(), access, state, login, has_token, has_had_access }
    }

    /// Where the credential in use came from.
    pub(super) fn login(&self) -> Option<String> {
        self.login.lock().unwrap().clone()
    }

    /// A refusal that came without an explanation.
    pub(super) fn refusal(&self, action: Action, status: StatusCode) -> Refusal {
        let (repository, login, code, message) = (self.name.clone(), self.login(), String::new(), String::new());
        let depth_accepted = self.registry.has_accepted(&self.path);
        let may_be_absent = status == StatusCode::UNAUTHORIZED
            && matches!(action, Action::Read | Action::ListTags)
            && self.has_token.load(Ordering::Relaxed)
            && !self.has_had_access.load(Ordering::Relaxed)
            && (login.is_some() || depth_accepted);
        Refusal {
            action,
            repository,
            status,
            code,
            message,
            login,
            login_rejected: false,
            depth_accepted,
            may_be_absent,
        }
    }

    /// From now on, asks for tokens that can push.
    pub(super) async fn prepare_push(&self) {
        let mut state = self.state.lock().await;
        if !state.scopes.has("push") {
            (state.scopes, state.grant) = (state.scopes.clone().with(&self.scope("push")), None);
        }
    }

    pub(super) async fn is_pushing(&self) -> bool {
        self.state.lock().await.scopes.has("push")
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
            self.has_had_access.fetch_or(response.status.is_success(), Ordering::Relaxed);
            // ECR answers a password that has expired with 403.
            let expired = response.status == StatusCode::FORBIDDEN
                && matches!(authorization, Some(Authorization::Basic { .. }))
                && refusals == 0;
            let ours = response.url.origin() == url.origin();
            if !ours || (response.status != StatusCode::UNAUTHORIZED && !expired) || refusals == 3 {
                return Ok(response);
            }
            refusals += 1;
            let (challenge, scope) = Challenge::of(&response).unzip();
            if challenge.is_some() {
                *self.registry.challenge.lock().unwrap() = challenge;
            }
            let scope = scope.flatten().unwrap_or_default();
            if self.renew(generation, authorization.is_some(), &scope).await? == authorization {
                return Ok(response);
            }
        }
    }

    pub(super) async fn current(&self) -> Result<(Option<Authorization>, u64), Error> {
        let mut state = self.state.lock().await;
        if state.grant.as_ref().is_none_or(|grant| grant.renew_at.is_some_and(|due| due <= Instant::now())) {
            let scopes = state.scopes.clone();
            self.replace(&mut state, scopes, false).await?;
        }
        Ok((state.grant.as_ref().and_then(|grant| grant.authorization.clone()), state.generation))
    }

    /// Replaces the grant of `generation`, unless another request has replaced it with one that has `scope`.
    pub(super) async fn renew(
        &self,
        generation: u64,
        refused: bool,
        scope: &str,
    ) -> Result<Option<Authorization>, Error> {
        let mut state = self.state.lock().await;
        let scopes = state.scopes.clone().with(scope);
        let is_wider = scopes != state.scopes;
        if is_wider || state.generation == generation {
            self.replace(&mut state, scopes, refused && !is_wider).await?;
        }
        Ok(state.grant.as_ref().and_then(|grant| grant.authorization.clone()))
    }

    async fn replace(&self, state: &mut State, mut scopes: Scopes, refused: bool) -> Result<(), Error> {
        if let Some((_, error)) =
            state.failure.as_ref().filter(|(when, _)| when.elapsed() < self.registry.login_pause())
        {
            return Err(error.clone());
        }
        let Some(challenge) = self.registry.challenge.lock().unwrap().clone() else { return Ok(()) };
        let (again, is_first) = (refused || state.failure.is_some(), state.generation == 0);
        let grant = async {
            let mut login = self.find_login(again).await?;
            let mut grant = self.obtain(&challenge, login.as_ref(), &scopes, is_first).await;
            if !again && matches!(grant, Err(Error::Refused(_))) {
                // The credential may have been rotated since it was first read.
                let earlier = std::mem::replace(&mut login, self.find_login(true).await?);
                if login != earlier || !is_first {
                    grant = self.obtain(&challenge, login.as_ref(), &scopes, false).await;
                }
            }
            if let Some(other) = grant.as_ref().err().and_then(|error| self.other_scopes(&scopes, error.refusal()?)) {
                scopes = other;
                grant = self.obtain(&challenge, login.as_ref(), &scopes, false).await;
            }
            grant
        };
        match Box::pin(grant).await {
            Ok(grant) => *state = State { scopes, grant: Some(grant), generation: state.generation + 1, failure: None },
            Err(error @ Error::Network(_)) => return Err(error),
            Err(error) => return Err(state.failure.insert((Instant::now(), error)).1.clone()),
        }
        Ok(())
    }

    /// What else to ask for if the token service has refused `scopes`.
    fn other_scopes(&self, scopes: &Scopes, refusal: &Refusal) -> Option<Scopes> {
        match self.access {
            // Quay has no such action, and lets a token that can push delete.
            Access::Delete if scopes.has("delete") && refusal.status == StatusCode::BAD_REQUEST => {
                Some(scopes.clone().without("delete"))
            }
            // A token service may deny a pull from a repository that only a push can create.
            Access::Push if !scopes.has("push") && !refusal.login_rejected => {
                Some(scopes.clone().with(&self.scope("push")))
            }
            _ => None,
        }
    }

    async fn find_login(&self, again: bool) -> Result<Option<Login>, Error> {
        let credential = self.registry.keychain.credential(&self.name, again).await;
        let (login, source) =
            credential.map_err(|reason| self.credential_error(reason))?.map(|it| (it.login, it.source)).unzip();
        *self.login.lock().unwrap() = source;
        Ok(login)
    }

    async fn obtain(
        &self,
        challenge: &Challenge,
        login: Option<&Login>,
        scopes: &Scopes,
        is_first: bool,
    ) -> Result<Grant, Error> {
        let without_expiry = |authorization| Ok(Grant { authorization, renew_at: None });
        match (challenge, login) {
            (_, Some(Login::Token { access: Some(token), .. })) if is_first => {
                without_expiry(Some(Authorization::Bearer(token.clone())))
            }
            (Challenge::Basic, Some(login @ Login::Password { username, password })) => {
                let basic = Some(Authorization::Basic { username: username.clone(), password: password.clone() });
                if !self.registry.lockout.tries(login).is_accepted() {
                    // This is requested only to find out whether the password is accepted.
                    let url = self.registry.url(&self.path, &["blobs", &Descriptor::empty_config().digest.to_string()]);
                    self.log_in(login, &Request::new(Method::HEAD, url).authorized(basic.clone())).await?;
                }
                without_expiry(basic)
            }
            (Challenge::Basic, _) => without_expiry(None),
            (Challenge::Bearer { realm, service }, login) => {
                self.exchange(realm, service.as_deref(), scopes, login).await
            }
        }
    }

    /// Sends a request that carries `login`, unless it has been rejected too often already.
    async fn log_in(&self, login: &Login, request: &Request) -> Result<Response, Error> {
        let tries = self.registry.lockout.tries(login);
        let response = tries.send(self.registry.login_pause(), self.registry.client.send(request)).await?;
        response.filter(|response| response.status != StatusCode::UNAUTHORIZED).ok_or_else(|| {
            let refusal = self.refusal(Action::LogIn, StatusCode::UNAUTHORIZED);
            Error::Refused(Box::new(Refusal { login_rejected: true, ..refusal }))
        })
    }

    async fn exchange(
        &self,
        realm: &str,
        service: Option<&str>,
        scopes: &Scopes,
        login: Option<&Login>,
    ) -> Result<Grant, Error> {
        let url = self.registry.base.join(realm);
        let url = url.map_err(|_| self.credential_error("the URL of its token service is not valid"))?;
        let plain_http_allowed = self.registry.settings.plain_http && url.host() == self.registry.base.host();
        if url.scheme() != "https" && login.is_some() && !plain_http_allowed {
            let realm = net::redacted(&url);
            return Err(self
                .credential_error(format!("its token service `{realm}` uses plain HTTP, so no credential was sent")));
        }
        let (request, asked) = (token::request(url, service, scopes, login), Instant::now());
        let response = match login {
            Some(login) => self.log_in(login, &request).await?,
            None => self.registry.client.send(&request).await?,
        };
        if !response.status.is_success() {
            // OAuth rejects a refresh token with 400. The body stays out of the message, since it may echo a secret.
            let login_rejected = response.status == StatusCode::BAD_REQUEST && request.method == Method::POST;
            let refusal = Refusal { login_rejected, ..self.refusal(Action::GetToken, response.status) };
            return Err(Error::Refused(Box::new(refusal)));
        }
        let no_token = || self.credential_error("its token service did not return a token");
        let (token, lifetime) = token::parse(&response.body).ok_or_else(no_token)?;
        self.has_token.store(true, Ordering::Relaxed);
        // Renewed early, so that a large upload does not start with a token that is about to expire.
        Ok(Grant { authorization: Some(Authorization::Bearer(token)), renew_at: asked.checked_add(lifetime / 4 * 3) })
    }

    fn scope(&self, actions: &str) -> String {
        format!("repository:{}:{actions}", self.path)
    }

    fn credential_error(&self, reason: impl Into<String>) -> Error {
        let registry = self.name.split('/').next().unwrap_or_default().to_owned();
        Error::Credential { registry, reason: reason.into() }
    }
}

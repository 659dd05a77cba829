//! Basic and token authentication, with the token service.

use std::collections::{HashMap, HashSet};

use axum::extract::Request;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Method;
use serde_json::json;

use super::route::{Endpoint, Route};
use super::{Habits, State};
use crate::server::{field, header, refusal, respond_json};

/// How the front asks for a login.
#[derive(Clone, Copy)]
pub enum Scheme {
    Basic,
    /// `BASIC`, as Nexus spells it.
    BasicInCapitals,
    /// Opaque bearer tokens from `/token`, each valid only for the scopes that it was asked for.
    Token,
    /// The same with a realm that has no TLS, to which no client should send a secret.
    TokenOverPlainHttp,
}

/// An account that may pull and push everywhere, unless it is restricted.
#[derive(Clone)]
pub struct Account {
    proof: Proof,
    path: String,
    writes: bool,
}

#[derive(Clone, PartialEq)]
enum Proof {
    Nothing,
    /// A complete `Authorization` header.
    Header(String),
    RefreshToken(String),
}

impl Proof {
    fn password(username: &str, password: &str) -> Self {
        Self::Header(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
    }

    fn in_header(request: &Request) -> Self {
        header(request.headers(), "authorization").map_or(Self::Nothing, |value| Self::Header(value.into()))
    }
}

impl Account {
    pub fn new(username: &str, password: &str) -> Self {
        Self::proving(Proof::password(username, password))
    }

    pub fn anonymous() -> Self {
        Self::proving(Proof::Nothing)
    }

    /// An identity token as Azure issues them: valid in a POST to the token service, but not as a password.
    pub fn refresh_token(token: &str) -> Self {
        Self::proving(Proof::RefreshToken(token.into()))
    }

    fn proving(proof: Proof) -> Self {
        Self { proof, path: String::new(), writes: true }
    }

    /// Only for this repository and those below it.
    pub fn under(self, path: &str) -> Self {
        Self { path: format!("{path}/"), ..self }
    }

    pub fn read_only(self) -> Self {
        Self { writes: false, ..self }
    }
}

pub(super) struct Login {
    scheme: Scheme,
    accounts: Vec<Account>,
    tokens: HashMap<String, Token>,
    /// The repositories that a token to push was issued for.
    created: HashSet<String>,
}

struct Token {
    /// Pairs of repository and action.
    grants: Vec<(String, String)>,
    uses: usize,
    is_anonymous: bool,
}

impl Login {
    pub(super) fn new(scheme: Scheme, accounts: Vec<Account>) -> Self {
        Self { scheme, accounts, tokens: HashMap::new(), created: HashSet::new() }
    }

    pub(super) fn expire_tokens(&mut self) {
        self.tokens.clear();
    }

    fn knows(&self, proof: &Proof) -> bool {
        self.accounts.iter().any(|account| account.proof == *proof)
    }

    fn allows(&self, proof: &Proof, repository: &str, action: &str) -> bool {
        self.accounts.iter().any(|account| {
            (account.proof == *proof || account.proof == Proof::Nothing)
                && format!("{repository}/").starts_with(&account.path)
                && (account.writes || matches!(action, "pull" | "metadata_read"))
        })
    }

    /// The error response, if the request is not authorised.
    pub(super) fn check(
        &mut self,
        state: &State,
        habits: &Habits,
        route: &Route,
        request: &Request,
    ) -> Option<Response> {
        let (action, scope) = match *request.method() {
            _ if route.endpoint == Endpoint::Upload => ("push", "pull,push"),
            _ if route.endpoint == Endpoint::Tags && habits.metadata_scope => ("metadata_read", "metadata_read"),
            Method::GET | Method::HEAD => ("pull", "pull"),
            Method::DELETE if !habits.no_delete_scope => ("delete", "delete"),
            _ => ("push", "pull,push"),
        };
        let (repository, is_root) = (&route.repository, route.endpoint == Endpoint::Root);
        // A mount also reads the repository that it is from.
        let sources = field(request.uri().query().unwrap_or_default(), "from");
        let realm = match self.scheme {
            Scheme::Token => format!("https://{}/token", header(request.headers(), "host").unwrap_or_default()),
            Scheme::TokenOverPlainHttp => format!("http://{}/token", state.plain.get().unwrap()),
            Scheme::Basic | Scheme::BasicInCapitals => {
                let proof = Proof::in_header(request);
                let name = if matches!(self.scheme, Scheme::Basic) { "Basic" } else { "BASIC" };
                let is_allowed =
                    self.allows(&proof, repository, action) && sources.iter().all(|it| self.allows(&proof, it, "pull"));
                return match (is_allowed, proof != Proof::Nothing && self.knows(&proof)) {
                    (true, _) if !is_root => None,
                    (_, true) => {
                        (!is_root).then(|| refusal(403, "DENIED", "requested access to the resource is denied"))
                    }
                    (_, false) => Some(challenge(&format!("{name} realm=\"front\""))),
                };
            }
        };

        let bearer = header(request.headers(), "authorization").and_then(|value| value.strip_prefix("Bearer "));
        let error = match bearer.map(|bearer| self.tokens.get_mut(bearer)) {
            None => "",
            Some(Some(token)) if habits.token_uses.is_none_or(|limit| token.uses < limit) => {
                token.uses += 1;
                let may_ping = !(habits.ping_needs_login && token.is_anonymous);
                let grants = |name: &String, action: &str| token.grants.contains(&(name.clone(), action.into()));
                if (is_root && may_ping) || (grants(repository, action) && sources.iter().all(|it| grants(it, "pull")))
                {
                    return None;
                }
                ",error=\"insufficient_scope\""
            }
            Some(_) => ",error=\"invalid_token\"",
        };
        let scope = if is_root { String::new() } else { format!(",scope=\"repository:{repository}:{scope}\"") };
        Some(challenge(&format!("Bearer realm=\"{realm}\",service=\"front\"{scope}{error}")))
    }

    /// Like real services, this grants the scopes that the account has and silently drops the rest.
    fn issue(&mut self, habits: &Habits, proof: &Proof, scopes: &[String]) -> String {
        let mut grants = Vec::new();
        for scope in scopes.iter().flat_map(|scopes| scopes.split(' ')) {
            let ["repository", repository, actions] = scope.split(':').collect::<Vec<_>>()[..] else { continue };
            let actions = if actions == "*" { "pull,push,delete" } else { actions };
            if actions.contains("push") && self.allows(proof, repository, "push") {
                self.created.insert(repository.to_owned());
            }
            let exists = !habits.deny_absent || self.created.contains(repository);
            for action in actions.split(',') {
                if exists && self.allows(proof, repository, action) && !habits.is_too_deep(repository) {
                    grants.push((repository.to_owned(), action.to_owned()));
                }
            }
        }
        // It has two dots, as a JWT does, but is not one.
        let token = format!("opaque-a.b.{:032x}", rand::random::<u128>());
        self.tokens.insert(token.clone(), Token { grants, uses: 0, is_anonymous: *proof == Proof::Nothing });
        token
    }
}

fn challenge(value: &str) -> Response {
    let mut response = refusal(401, "UNAUTHORIZED", "authentication required");
    response.headers_mut().insert("www-authenticate", value.parse().unwrap());
    response
}

pub(super) async fn answer_token_request(state: &State, request: Request) -> Response {
    let (proof, form, key) = if request.method() == Method::POST {
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap_or_default();
        let form = String::from_utf8_lossy(&body).into_owned();
        let value = |name| field(&form, name).concat();
        let proof = match value("grant_type").as_str() {
            "refresh_token" => Proof::RefreshToken(value("refresh_token")),
            "password" => Proof::password(&value("username"), &value("password")),
            _ => return refusal(400, "UNSUPPORTED", "unknown grant type"),
        };
        (proof, form, "access_token")
    } else {
        (Proof::in_header(&request), request.uri().query().unwrap_or_default().to_owned(), "token")
    };

    let habits = state.habits.lock().unwrap().clone();
    if habits.no_delete_scope && field(&form, "scope").concat().contains("delete") {
        return refusal(400, "INVALID_REQUEST", "Unable to decode repository and actions");
    }
    match state.login.lock().unwrap().as_mut() {
        Some(login) if proof == Proof::Nothing || login.knows(&proof) => {
            respond_json(200, &json!({ key: login.issue(&habits, &proof, &field(&form, "scope")), "expires_in": 300 }))
        }
        _ => refusal(401, "UNAUTHORIZED", "incorrect username or password"),
    }
}

//! Chooses the credential for a registry's repository: from variables, tofu's configuration, or Docker's and Podman's.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use model::{Hostname, OciLogin};
use net::Secret;
use oci::{Credential, Keychain, Login};

use crate::docker;
use crate::entry::{Answer, Entry, is_name_for_tofu, scope};
use crate::environment::Environment;
use crate::error::Error;
use crate::helper;
use crate::user::User;

/// A helper's answer that is younger than this is reused even after the registry has rejected it.
const FRESH: Duration = Duration::from_secs(1);

/// The role of a registry in a run, which decides the variables that its login comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Destination,
    /// A source in a run whose destination is a registry too.
    SecondRegistry,
    OnlyRegistry,
}

type HelperAnswer = (Instant, Result<Option<Login>, String>);

pub struct Logins {
    variables: Option<Entry>,
    user: Arc<User>,
    helpers: tokio::sync::Mutex<HashMap<(String, String), HelperAnswer>>,
    is_anonymous: AtomicBool,
    /// Used if there is no other login.
    token: OnceLock<Entry>,
}

impl Logins {
    /// A login from variables is sent only to `host`.
    pub fn new(user: &Arc<User>, host: &str, side: Side) -> Result<Self, Error> {
        let read = |prefix| from_variables(&user.environment, prefix, host);
        let variables = match side {
            Side::Destination => read("TOFUMIRROR")?,
            Side::SecondRegistry => read("TOFUMIRROR_FROM")?,
            Side::OnlyRegistry => {
                read("TOFUMIRROR_FROM")?.map_or_else(|| read("TOFUMIRROR"), |entry| Ok(Some(entry)))?
            }
        };
        // A broken CLI configuration is reported once, and not for every repository.
        user.tofu_config()?;
        Ok(Self {
            variables,
            user: user.clone(),
            helpers: tokio::sync::Mutex::default(),
            is_anonymous: false.into(),
            token: OnceLock::new(),
        })
    }

    /// Whether there may be a login for some repository that starts with `prefix`, which is `host[/path]`.
    pub async fn has_login_below(&self, prefix: &str) -> bool {
        let (Ok(entries), prefix) = (self.entries(), scope(prefix)) else { return true };
        let applies = |entry: &&Entry| entry.covers(&prefix) || entry.scope.starts_with(&format!("{prefix}/"));
        for entry in self.variables.iter().chain(&entries).filter(applies) {
            if !matches!(self.resolve(entry, prefix.split('/').next().unwrap_or_default(), false).await, Ok(None)) {
                return true;
            }
        }
        false
    }

    /// For a host that is `tofumirror serve`, which takes the token that tofu has for it as a password too.
    pub async fn accept_token_of(&self, host: &Hostname) -> Result<(), Error> {
        if let Some(password) = helper::origin_token(&self.user, host).await? {
            let answer = Answer::Login(Login::Password { username: "token".to_owned(), password });
            let source = format!("tofu's token for `{host}`");
            self.token.get_or_init(|| Entry {
                scope: scope(&host.ascii()),
                answer,
                source,
                tier: 0,
                tofu_reads: false,
            });
        }
        Ok(())
    }

    /// From now on no login is used, not even one that is stored later.
    pub fn stay_anonymous(&self) {
        self.is_anonymous.store(true, Ordering::Relaxed);
    }

    /// What tofu would log in with: the most specific entry that it can read, and no other.
    pub async fn tofu_credential(&self, repository: &str) -> Result<Option<Credential>, String> {
        let entries = self.entries()?;
        let readable = entries.iter().filter(|entry| entry.tofu_reads && entry.covers(repository));
        let Some(entry) = readable.min_by_key(|entry| Reverse(entry.scope.len())) else { return Ok(None) };
        let credential = self.resolve(entry, repository.split('/').next().unwrap_or_default(), false).await?;
        // tofu refuses an identity token from a helper.
        Ok(credential.filter(|credential| !matches!(credential.login, Login::Token { access: None, .. })))
    }

    /// Read again each time, so that a login that is renewed during a long run is picked up.
    fn entries(&self) -> Result<Vec<Entry>, String> {
        let tofu_config = self.user.tofu_config().map_err(|error| error.to_string())?;
        let config = &tofu_config.merged;
        let blocks = config.oci_credentials.iter().map(|(label, login)| Entry {
            scope: scope(label),
            answer: match login.clone() {
                OciLogin::Basic { username, password } => {
                    Answer::Login(Login::Password { username, password: Secret::new(password) })
                }
                OciLogin::OAuth { access_token, refresh_token } => Answer::Login(Login::Token {
                    refresh: Secret::new(refresh_token),
                    access: Some(Secret::new(access_token)),
                }),
                OciLogin::Helper(name) => Answer::Helper(name),
            },
            source: match login {
                OciLogin::Helper(name) => format!("`docker-credential-{name}`, named by `oci_credentials \"{label}\"`"),
                _ => format!("`oci_credentials \"{label}\"` in tofu's CLI configuration"),
            },
            tier: 1,
            tofu_reads: is_name_for_tofu(label),
        });
        let default_helper =
            config.oci_defaults.iter().filter_map(|defaults| defaults.docker_credentials_helper.clone());
        let default_helper = default_helper.map(|name| Entry {
            scope: String::new(),
            source: format!("`docker-credential-{name}`, named by `oci_default_credentials`"),
            answer: Answer::Helper(name),
            tier: 2,
            tofu_reads: true,
        });
        Ok(blocks
            .chain(default_helper)
            .chain(docker::entries(tofu_config, &self.user.environment, &self.user.warn)?)
            .collect())
    }

    async fn resolve(&self, entry: &Entry, host: &str, again: bool) -> Result<Option<Credential>, String> {
        let login = match &entry.answer {
            Answer::Login(login) => Some(login.clone()),
            Answer::Helper(name) => {
                let key = (name.clone(), host.to_owned());
                // The lock is held during the call, so that many repositories cause only one keychain prompt.
                let mut answers = self.helpers.lock().await;
                if answers.get(&key).is_none_or(|(when, _)| again && when.elapsed() > FRESH) {
                    let answer = helper::registry_login(&self.user.environment, name, &key.1, self.user.timeout).await;
                    answers.insert(key.clone(), (Instant::now(), answer));
                }
                answers[&key].1.clone().map_err(|reason| format!("{}, {reason}", entry.source))?
            }
        };
        Ok(login.map(|login| Credential { login, source: entry.source.clone() }))
    }
}

#[async_trait]
impl Keychain for Logins {
    async fn credential(&self, repository: &str, again: bool) -> Result<Option<Credential>, String> {
        if self.is_anonymous.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let host = &scope(repository.split('/').next().unwrap_or_default());
        if let Some(entry) = self.variables.as_ref().filter(|entry| entry.covers(repository)) {
            return self.resolve(entry, host, again).await;
        }
        let mut entries = self.entries()?;
        entries.retain(|entry| entry.covers(repository));
        entries.sort_by_key(|entry| (entry.tier, Reverse(entry.scope.len())));
        for entry in entries.iter().chain(self.token.get().filter(|entry| entry.covers(repository))) {
            if let Some(credential) = self.resolve(entry, host, again).await? {
                return Ok(Some(credential));
            }
        }
        Ok(None)
    }
}

fn from_variables(environment: &Environment, prefix: &str, host: &str) -> Result<Option<Entry>, Error> {
    let names = [format!("{prefix}_USERNAME"), format!("{prefix}_PASSWORD")];
    let source = format!("`{}` and `{}`", names[0], names[1]);
    match names.map(|name| environment.text(&name)) {
        [None, None] => Ok(None),
        [Some(username), Some(password)] => {
            let answer = Answer::Login(helper::login(username, password));
            Ok(Some(Entry { scope: scope(host), answer, source, tier: 0, tofu_reads: false }))
        }
        _ => Err(Error::IncompleteLogin { variables: source }),
    }
}

//! How git is told a remote's URL and its login.
//!
//! Every user of the machine can read a program's arguments, and git passes a remote's URL to its own helpers as one.
//! So the login is taken out of the URL, and a credential helper gives it to git from the environment.

use net::Url;
use percent_encoding::percent_decode_str;
use tokio::process::Command;

/// A filter saves the name of its remote in the repository, so that name is not the URL.
pub(crate) const REMOTE: &str = "tofumirror";
/// A URL that only our own rule rewrites. The user's rules have been applied once, and must not be again.
const STAND_IN: &str = "https://tofumirror.invalid/";

const USERNAME: &str = "TOFUMIRROR_GIT_USERNAME";
const PASSWORD: &str = "TOFUMIRROR_GIT_PASSWORD";

/// Settings and variables for one command. They may have secrets, so there is no `Debug`.
#[derive(Default)]
pub(crate) struct Access {
    settings: Vec<(String, String)>,
    variables: Vec<(&'static str, String)>,
}

impl Access {
    /// The remote [`REMOTE`] is at `url`, after the user's rules.
    pub(crate) fn to(url: &str) -> Self {
        let settings = [(format!("remote.{REMOTE}.url"), url), ("remote.lfsdefault".to_owned(), REMOTE)];
        Self { settings: settings.map(|(key, value)| (key, value.to_owned())).into(), variables: Vec::new() }
    }

    /// The ways to reach `url`, which the user's rules turn into `rewritten`. Each is for when a login has failed.
    pub(crate) fn attempts(url: &str, rewritten: &str) -> Vec<Self> {
        let has_login = |it: &Url| it.password().is_some() || (is_web(it) && !it.username().is_empty());
        let Some(mut plain) = Url::parse(rewritten).ok().filter(has_login) else { return vec![Self::to(url)] };
        let (username, password) = (decoded(plain.username()), plain.password().map(decoded));
        plain.set_password(None).ok();
        if !is_web(&plain) {
            return vec![Self::exactly(&plain)];
        }
        plain.set_username("").ok();
        let key = |name: &str| format!("credential.{}.{name}", plain.origin().ascii_serialization());
        let helper = format!(
            r#"!f() {{ test "$1" != get || printf 'username=%s\npassword=%s\n' "${USERNAME}" "${PASSWORD}"; }}; f"#
        );
        let mut own = Self::exactly(&plain);
        // The empty value drops the user's helpers, which would be told to save the login.
        own.settings.extend([(key("helper"), String::new()), (key("helper"), helper)]);
        own.variables = vec![(USERNAME, username.clone()), (PASSWORD, password.clone().unwrap_or_default())];
        // A name alone is either a token, or says which of the user's own logins to use.
        let mut users = Self::exactly(&plain);
        users.settings.push((key("username"), username));
        [own].into_iter().chain(password.is_none().then_some(users)).collect()
    }

    /// It must come before git's subcommand.
    pub(crate) fn add_to(&self, command: &mut Command) {
        for (number, (key, value)) in self.settings.iter().enumerate() {
            // Windows has no empty variables.
            if value.is_empty() {
                command.args(["-c", &format!("{key}=")]);
            } else {
                let variable = format!("TOFUMIRROR_GIT_SETTING_{number}");
                command.arg(format!("--config-env={key}={variable}")).env(variable, value);
            }
        }
        command.envs(self.variables.iter().cloned());
    }

    fn exactly(url: &Url) -> Self {
        let mut access = Self::to(STAND_IN);
        access.settings.push((format!("url.{url}.insteadOf"), STAND_IN.to_owned()));
        access
    }
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "http")
}

/// A line break would start another field of the helper's reply.
fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().replace(['\n', '\r', '\0'], "")
}

//! Docker's `config.json` and Podman's `auth.json`, and which of their entries tofu reads too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use estate::read_input;
use net::Secret;
use oci::Login;
use serde::Deserialize;

use crate::entry::{Answer, Entry, is_name_for_tofu, scope};
use crate::environment::{Environment, System};
use crate::helper;
use crate::tofu_config::TofuConfig;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    auths: Option<BTreeMap<String, Auth>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Auth {
    #[serde(rename = "auth")]
    encoded: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
}

/// The entries of all files, in the order that breaks ties.
pub(crate) fn entries(
    config: &TofuConfig,
    environment: &Environment,
    warn: &dyn Fn(String),
) -> Result<Vec<Entry>, String> {
    let defaults = config.merged.oci_defaults.as_ref();
    let mut entries = Vec::new();
    if let Some(named) = defaults.and_then(|defaults| defaults.docker_style_config_files.as_ref()) {
        for file in named {
            entries.extend(read(&config.defaults_folder.join(file), true, warn)?);
        }
    } else if defaults.is_none_or(|defaults| defaults.discover_ambient_credentials) {
        let mut tofu_gives_up = false;
        for (file, tofu_reads) in usual_files(environment) {
            match read(&file, tofu_reads, warn) {
                Ok(found) => entries.extend(found),
                Err(reason) => {
                    tofu_gives_up |= tofu_reads;
                    let others = if tofu_reads { ", and tofu ignores all such files until it is fixed" } else { "" };
                    warn(format!("{reason}; its logins are not used{others}"));
                }
            }
        }
        for entry in &mut entries {
            entry.tofu_reads &= !tofu_gives_up;
        }
    }
    Ok(entries)
}

/// The standard locations that exist, each with whether tofu reads it.
fn usual_files(environment: &Environment) -> impl Iterator<Item = (PathBuf, bool)> {
    let below = |folder: Option<PathBuf>, name: &str| Some(folder?.join(name));
    let is_linux = environment.system == System::Linux;
    // Git Bash and others set `HOME` on Windows, but Docker and tofu ignore it there.
    let home = if environment.system == System::Windows { environment.path("USERPROFILE") } else { environment.home() };
    let usual = below(home.clone(), ".config");
    let config = environment.path("XDG_CONFIG_HOME").or_else(|| usual.clone());
    let files = [
        (environment.path("REGISTRY_AUTH_FILE"), false),
        (below(environment.path("DOCKER_CONFIG"), "config.json"), false),
        (below(environment.path("XDG_RUNTIME_DIR"), "containers/auth.json"), is_linux),
        (below(usual.filter(|usual| !is_linux && Some(usual) != config.as_ref()), "containers/auth.json"), true),
        (below(config, "containers/auth.json"), true),
        (below(home.clone(), ".docker/config.json"), true),
        (below(home, ".dockercfg"), true),
    ];
    files.into_iter().filter_map(|(file, tofu_reads)| Some((file.filter(|file| file.is_file())?, tofu_reads)))
}

fn read(path: &Path, tofu_reads: bool, warn: &dyn Fn(String)) -> Result<Vec<Entry>, String> {
    let bytes = read_input(path).map_err(|error| error.to_string())?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // Go's JSON reader rejects a byte order mark.
    let tofu_reads = tofu_reads && text.len() == bytes.len();
    // The parser's own message may quote a secret.
    let malformed = |error: serde_json::Error| {
        format!("{}:{}: not a valid Docker-style configuration", path.display(), error.line())
    };
    let file: File = serde_json::from_slice(text).map_err(malformed)?;
    let mut entries = Vec::new();
    for (key, auth) in file.auths.unwrap_or_default() {
        let source = format!("the entry `{key}` of `{}`", path.display());
        let has_text = auth.encoded.as_ref().is_some_and(|text| !text.is_empty());
        let Some((login, encoded)) = auth.login() else {
            if has_text {
                warn(format!("{source} is not used: its `auth` must be `user:password` in base64"));
            }
            continue;
        };
        // Old clients wrote a URL, whose path is an API version rather than a repository.
        let url_host = key.split_once("://").map(|(_, rest)| rest.split('/').next().unwrap_or_default());
        let (scope, tofu_reads) =
            (scope(url_host.unwrap_or(&key)), tofu_reads && encoded && url_host.is_none() && is_name_for_tofu(&key));
        entries.push(Entry { scope, answer: Answer::Login(login), source, tier: 2, tofu_reads });
    }
    let everywhere = file.creds_store.map(|name| (String::new(), name));
    for (host, name) in file.cred_helpers.into_iter().flatten().chain(everywhere).filter(|(_, name)| !name.is_empty()) {
        let source = format!("`docker-credential-{name}`, named by `{}`", path.display());
        let tofu_reads = tofu_reads && is_name_for_tofu(&host);
        entries.push(Entry { scope: scope(&host), answer: Answer::Helper(name), source, tier: 2, tofu_reads });
    }
    Ok(entries)
}

impl Auth {
    /// The login, and whether it came from `auth`, the one field that tofu reads.
    fn login(self) -> Option<(Login, bool)> {
        if let Some(token) = self.identitytoken.filter(|token| !token.is_empty()) {
            return Some((Login::Token { refresh: Secret::new(token), access: None }, false));
        }
        // `base64` wraps a long password's lines, and Go's decoder skips the breaks.
        let encoded = self.encoded.map(|text| text.split_whitespace().collect::<String>());
        let decoded = encoded.and_then(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
        match decoded.as_deref().and_then(|pair| pair.split_once(':')) {
            Some((username, password)) => Some((helper::login(username, password), true)),
            // Some clients leave empty fields where a helper stores the login.
            None => Some((helper::login(&self.username?, &self.password.filter(|it| !it.is_empty())?), false)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_has_its_own_files() {
        let top = tempfile::tempdir().unwrap();
        let [podman, docker, profile] =
            ["home/.config/containers/auth.json", "home/.docker/config.json", "profile/.docker/config.json"]
                .map(|file| top.path().join(file));
        for file in [&podman, &docker, &profile] {
            std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, "{}")).unwrap();
        }
        let folders = ["home", "profile", "xdg"].map(|name| top.path().join(name));
        let variables = [("HOME", &*folders[0]), ("USERPROFILE", &folders[1]), ("XDG_CONFIG_HOME", &folders[2])];
        let found = |system, variables| -> Vec<_> {
            usual_files(&Environment::of(system, variables)).map(|(file, _)| file).collect()
        };
        assert_eq!(found(System::Linux, &variables), [&*docker]);
        assert_eq!(found(System::MacOs, &variables), [&*podman, &docker]);
        assert_eq!(found(System::MacOs, &variables[..1]), [podman, docker]);
        assert_eq!(found(System::Windows, &variables), [profile]);
    }
}

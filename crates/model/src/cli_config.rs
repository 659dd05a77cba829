//! The parts of tofu's CLI configuration that say where registries are and how to log in to them.
//!
//! The file contains secrets, so no error repeats any of its text and `Debug` shows names only.

use std::collections::BTreeMap;
use std::fmt;

use crate::syntax::{Block, Entry, SourceText, Syntax};
use crate::{Hostname, InputError};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct CliConfig {
    /// From `host` blocks: the URL of each service, by its id.
    pub hosts: BTreeMap<Hostname, BTreeMap<String, String>>,
    /// From `credentials` blocks.
    pub tokens: BTreeMap<Hostname, String>,
    /// The helper's name and arguments.
    pub credentials_helper: Option<(String, Vec<String>)>,
    /// By label, `host[:port][/path]`, in the order read.
    pub oci_credentials: Vec<(String, OciLogin)>,
    pub oci_defaults: Option<OciDefaults>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum OciLogin {
    Basic {
        username: String,
        password: String,
    },
    OAuth {
        access_token: String,
        refresh_token: String,
    },
    /// The name of a Docker credential helper.
    Helper(String),
}

/// The `oci_default_credentials` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OciDefaults {
    pub discover_ambient_credentials: bool,
    /// As written: tofu resolves a relative path against the configuration file's folder.
    pub docker_style_config_files: Option<Vec<String>>,
    pub docker_credentials_helper: Option<String>,
}

impl CliConfig {
    /// Reads HCL 1 or JSON. As in tofu, unknown keys are ignored.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let source = SourceText::new(file, bytes, Syntax::CliConfig)?;
        let mut config = Self::default();
        for entry in &source.parse()? {
            match entry.name.as_ref() {
                "host" => {
                    for block in entry.blocks(1)? {
                        config.hosts.insert(hostname(&block)?, services(&block)?);
                    }
                }
                "credentials" => {
                    for block in entry.blocks(1)? {
                        let hostname = hostname(&block)?;
                        config.tokens.extend(string(&block, "token")?.map(|token| (hostname, token)));
                    }
                }
                "credentials_helper" => {
                    for block in entry.blocks(1)? {
                        let helper = (block.labels[0].to_owned(), strings(&block, "args")?.unwrap_or_default());
                        set_once(&mut config.credentials_helper, helper, entry)?;
                    }
                }
                "oci_credentials" => {
                    for block in entry.blocks(1)? {
                        config.oci_credentials.push((block.labels[0].to_owned(), oci_login(&block)?));
                    }
                }
                "oci_default_credentials" => {
                    for block in entry.blocks(0)? {
                        set_once(&mut config.oci_defaults, oci_defaults(&block)?, entry)?;
                    }
                }
                _ => {}
            }
        }
        Ok(config)
    }

    /// Adds a file that tofu loads later, and which therefore wins for a host.
    pub fn merge(&mut self, later: Self) {
        self.hosts.extend(later.hosts);
        self.tokens.extend(later.tokens);
        self.oci_credentials.extend(later.oci_credentials);
        self.credentials_helper = later.credentials_helper.or(self.credentials_helper.take());
        self.oci_defaults = later.oci_defaults.or(self.oci_defaults.take());
    }
}

/// The hostname that a token variable such as `TF_TOKEN_app_example_com` applies to.
pub fn token_variable_host(name: &str) -> Option<Hostname> {
    Hostname::from_ascii(&name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".")).ok()
}

fn set_once<T>(slot: &mut Option<T>, value: T, entry: &Entry<'_>) -> Result<(), InputError> {
    match slot.replace(value) {
        Some(_) => Err(entry.error(format!("tofu allows only one `{}` block; remove one", entry.name))),
        None => Ok(()),
    }
}

fn hostname(block: &Block<'_>) -> Result<Hostname, InputError> {
    Hostname::from_ascii(block.labels[0])
        .map_err(|_| block.header.error("the label is not a hostname; write `host` or `host:port`, without a scheme"))
}

fn string(block: &Block<'_>, name: &str) -> Result<Option<String>, InputError> {
    block.argument(name).map(Entry::string).transpose()
}

fn strings(block: &Block<'_>, name: &str) -> Result<Option<Vec<String>>, InputError> {
    block.argument(name).map(|entry| Ok(entry.strings()?.into_iter().map(|(text, _)| text).collect())).transpose()
}

/// Services that are not a URL, such as `login.v1`, are left out.
fn services(host: &Block<'_>) -> Result<BTreeMap<String, String>, InputError> {
    let entries = host.blocks("services", 0)?.into_iter().flat_map(|block| block.entries());
    Ok(entries.filter_map(|entry| Some((entry.name.to_string(), entry.value.string()?))).collect())
}

fn oci_login(block: &Block<'_>) -> Result<OciLogin, InputError> {
    let label = block.labels[0];
    if label.is_empty() || label.contains("://") {
        return Err(block.header.error("the label must be `host[:port][/path]`, without a scheme"));
    }
    let basic = (string(block, "username")?, string(block, "password")?);
    let oauth = (string(block, "access_token")?, string(block, "refresh_token")?);
    match (basic, oauth, string(block, "docker_credentials_helper")?) {
        ((Some(username), Some(password)), (None, None), None) => Ok(OciLogin::Basic { username, password }),
        ((None, None), (Some(access_token), Some(refresh_token)), None) => {
            Ok(OciLogin::OAuth { access_token, refresh_token })
        }
        ((None, None), (None, None), Some(_)) if label.contains('/') => Err(block
            .header
            .error("`docker_credentials_helper` applies to an entire registry; remove the path from the label")),
        ((None, None), (None, None), Some(helper)) => Ok(OciLogin::Helper(helper)),
        _ => Err(block.header.error(
            "`oci_credentials` needs exactly one of `username` with `password`, `access_token` with `refresh_token`, \
             or `docker_credentials_helper`",
        )),
    }
}

fn oci_defaults(block: &Block<'_>) -> Result<OciDefaults, InputError> {
    let defaults = OciDefaults {
        discover_ambient_credentials: block.argument("discover_ambient_credentials").map_or(Ok(true), Entry::bool)?,
        docker_style_config_files: strings(block, "docker_style_config_files")?,
        docker_credentials_helper: string(block, "docker_credentials_helper")?,
    };
    if !defaults.discover_ambient_credentials && defaults.docker_style_config_files.is_some() {
        return Err(block.header.error(
            "`docker_style_config_files` cannot be used when `discover_ambient_credentials` is false; remove one",
        ));
    }
    Ok(defaults)
}

impl Default for OciDefaults {
    fn default() -> Self {
        Self { discover_ambient_credentials: true, docker_style_config_files: None, docker_credentials_helper: None }
    }
}

impl fmt::Debug for CliConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A service's URL and a helper's arguments can be secret too.
        f.debug_struct("CliConfig")
            .field("hosts", &self.hosts.keys())
            .field("tokens", &self.tokens.keys())
            .field("credentials_helper", &self.credentials_helper.as_ref().map(|(name, _)| name))
            .field("oci_credentials", &self.oci_credentials)
            .field("oci_defaults", &self.oci_defaults)
            .finish()
    }
}

impl fmt::Debug for OciLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Basic { .. } => f.debug_struct("Basic").finish_non_exhaustive(),
            Self::OAuth { .. } => f.debug_struct("OAuth").finish_non_exhaustive(),
            Self::Helper(name) => f.debug_tuple("Helper").field(name).finish(),
        }
    }
}

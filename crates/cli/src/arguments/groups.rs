//! The sets of arguments that a command takes as a whole.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use crate::flags::{self, Choice, Moving, Strictness};

#[derive(Args)]
pub(crate) struct Serve {
    /// What to serve: a layout folder, a bundle file, or an OCI registry as `HOST/PREFIX` [default: `TOFUMIRROR_FROM`,
    /// `TOFUMIRROR_TO`, then `to` in the settings file]
    pub(crate) store: Option<String>,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443", env = "TOFUMIRROR_LISTEN")]
    #[arg(value_parser = flags::address)]
    pub(crate) listen: SocketAddr,
    /// The PEM file with the server's TLS certificate chain [default: serve plain HTTP]
    #[arg(long, value_name = "FILE", requires = "tls_key", env = "TOFUMIRROR_TLS_CERT")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// The PEM file with the private key for `--tls-cert`
    #[arg(long, value_name = "FILE", requires = "tls_cert", env = "TOFUMIRROR_TLS_KEY")]
    pub(crate) tls_key: Option<PathBuf>,
    /// Require one of the tokens in this file, which has one on each line [default: no authentication]
    ///
    /// Changes to the file apply at once. A client sends its token as a bearer token, or as the password of HTTP Basic
    /// authentication.
    #[arg(long, value_name = "FILE", env = "TOFUMIRROR_TOKENS", hide_env_values = true)]
    pub(crate) tokens: Option<PathBuf>,
    /// Without `--tokens`, serve a registry that is read with a login to other machines too [default: refuse to start]
    #[arg(long, env = "TOFUMIRROR_ALLOW_ANONYMOUS", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) allow_anonymous: bool,
    /// With `--tokens`, how long a signed download URL is valid
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "tokens", env = "TOFUMIRROR_URL_LIFETIME")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) url_lifetime: u32,
    #[command(flatten)]
    pub(crate) modules: flags::ModulesTo,
}

#[derive(Args)]
pub(crate) struct Transfer {
    /// Configuration files, lock files or folders that select the providers and modules [default: everything in
    /// `--from` if that is on disk, otherwise the current folder]
    #[arg(value_name = "SET")]
    pub(crate) sets: Vec<PathBuf>,
    /// Copy from this store [default: download from each origin registry]
    ///
    /// STORE is an OCI registry (`HOST/PREFIX` or a repository template), the path of a layout, bundle or filesystem
    /// mirror, or the `https://` URL of a network mirror.
    #[arg(long, value_name = "STORE", env = "TOFUMIRROR_FROM", hide_env_values = true)]
    pub(crate) from: Option<String>,
    #[command(flatten)]
    pub(crate) choice: Choice,
    #[command(flatten)]
    pub(crate) strictness: Strictness,
    #[command(flatten)]
    pub(crate) moving: Moving,
}

#[derive(Args)]
pub(crate) struct Look {
    /// Configuration files, lock files or folders that select the providers and modules [default: everything in
    /// `--from` if that is on disk, otherwise the current folder]
    #[arg(value_name = "SET")]
    pub(crate) sets: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) mirror: MirrorFlags,
}

#[derive(Args)]
pub(crate) struct All {
    /// Include everything in the store, whatever the set names
    ///
    /// An OCI registry is asked for its catalog, which many registries show only to an administrator. SET then only
    /// tells which project's settings apply.
    #[arg(long)]
    pub(crate) all: bool,
}

#[derive(Args)]
pub(crate) struct FromFlag {
    /// The store that contains the mirror [default: `TOFUMIRROR_TO`, then `to` in the settings file]
    ///
    /// Depending on the command, STORE can be an OCI registry (`HOST/PREFIX` or a repository template), the path of a
    /// layout, bundle or filesystem mirror, or the `https://` URL of a network mirror.
    #[arg(long, value_name = "STORE", env = "TOFUMIRROR_FROM", hide_env_values = true)]
    pub(crate) from: Option<String>,
}

#[derive(Args)]
pub(crate) struct MirrorFlags {
    #[command(flatten)]
    pub(crate) store: FromFlag,
    #[command(flatten)]
    pub(crate) choice: Choice,
    #[command(flatten)]
    pub(crate) strictness: Strictness,
}

#[derive(Args)]
pub(crate) struct ExecFlags {
    #[command(flatten)]
    pub(crate) store: FromFlag,
    #[command(flatten)]
    pub(crate) programs: flags::For,
    #[command(flatten)]
    pub(crate) exclude: flags::Exclude,
    #[command(flatten)]
    pub(crate) variables: flags::Variables,
    #[command(flatten)]
    pub(crate) modules: flags::ModulesTo,
    #[command(flatten)]
    pub(crate) signatures: flags::RequireSignatures,
}

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate flag")]
pub(crate) struct Lock {
    /// Root modules or Terragrunt units, or folders to search recursively for them [default: the current folder]
    #[arg(value_name = "ROOT_MODULE")]
    pub(crate) consumers: Vec<PathBuf>,
    /// Lock from the origin registries and git hosts, instead of from the mirror
    ///
    /// This needs no right to push, so it suits a pull request. A version that is not locked yet must pass `minimum_age`.
    #[arg(long, conflicts_with = "trust_mirror")]
    pub(crate) upstream: bool,
    /// Upgrade every provider and module to the newest version in the mirror that its constraints allow
    #[arg(long)]
    pub(crate) upgrade: bool,
    /// Convert a Terraform lock file for tofu, keeping its provider versions
    ///
    /// The original file is saved as `.terraform.lock.hcl.terraform`.
    #[arg(long)]
    pub(crate) migrate: bool,
    /// Do not write lock files; exit with 1 if any of them is out of date
    #[arg(long)]
    pub(crate) check: bool,
    /// Use the `h1:` hashes that the mirror states, instead of downloading packages to compute them
    ///
    /// These hashes are not signed. A version is still downloaded from a network mirror whose hashes are missing or
    /// do not confirm the existing entry. The zip files of a filesystem mirror are always read.
    #[arg(long)]
    pub(crate) trust_mirror: bool,
    /// Remove entries that the configuration no longer requires, even if the state cannot be read
    ///
    /// By default such an entry is kept, with a warning, if the state is in a backend or is encrypted, if the
    /// lock file is a symbolic link, or if a module is a git branch or is selected by a variable's default. A
    /// provider that a readable local state needs is always kept. In `tofumirror.lock`, a block is kept if a
    /// module call cannot be followed, or depends on the environment.
    #[arg(long)]
    pub(crate) remove_unused: bool,
    #[command(flatten)]
    pub(crate) keys: AcceptKey,
    #[command(flatten)]
    pub(crate) dry_run: flags::DryRun,
    #[command(flatten)]
    pub(crate) mirror: MirrorFlags,
}

#[derive(Args)]
pub(crate) struct Upgrade {
    /// Providers or modules as in `source`, such as `hashicorp/aws`, `acme/vpc/aws` or `github.com/acme/network` [default:
    /// all of them]
    #[arg(value_name = "NAME")]
    pub(crate) names: Vec<String>,
    /// Take the versions from this store, as behind an air gap [default: from the origins]
    #[arg(long, value_name = "STORE", env = "TOFUMIRROR_FROM", hide_env_values = true)]
    pub(crate) from: Option<String>,
    #[command(flatten)]
    pub(crate) keys: AcceptKey,
    #[command(flatten)]
    pub(crate) dry_run: flags::DryRun,
    #[command(flatten)]
    pub(crate) choice: Choice,
    #[command(flatten)]
    pub(crate) strictness: Strictness,
}

#[derive(Args)]
pub(crate) struct AcceptKey {
    /// Add this signing key to `tofumirror.lock`, for a provider that is locked to another (repeatable) [default: a new key
    /// is a conflict]
    ///
    /// Confirm the fingerprint with the provider's publisher first.
    #[arg(long, value_name = "FINGERPRINT", value_parser = model::SigningKey::parse_fingerprint)]
    pub(crate) accept_key: Vec<String>,
}

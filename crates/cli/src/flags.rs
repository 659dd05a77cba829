//! The flags that several commands share, and how they become a run's options.

mod variables;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use mirror::{CacheSettings, Mode, Options, Shard};
use model::{Modules, Platforms, Program, Template};

pub(crate) use self::variables::Variables;
use crate::error::Error;
use crate::user_folders;

#[derive(Args)]
#[command(next_help_heading = "Global options", next_display_order = 100)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate flag")]
pub(crate) struct Global {
    /// Keep downloads in this OCI image layout instead of your cache [default: `tofumirror` in your cache folder]
    ///
    /// It has no size limit, and can be read as a store. It is also where `build` writes, in place of `.tofumirror`.
    #[arg(long, global = true, value_name = "DIR", env = "TOFUMIRROR_LAYOUT")]
    layout: Option<PathBuf>,
    /// The size limit of your cache, such as `30GB`, or `0` to keep nothing
    ///
    /// A run that adds to the cache ends by deleting the least recently used packages, down to this size.
    #[arg(long, global = true, value_name = "SIZE", default_value = "10GB", env = "TOFUMIRROR_CACHE_SIZE")]
    #[arg(value_parser = size_or_zero)]
    cache_size: u64,
    /// The settings file to use [default: the nearest `tofumirror.hcl` in or above each SET, or the current folder]
    #[arg(long, global = true, value_name = "FILE", env = "TOFUMIRROR_SETTINGS")]
    settings: Option<PathBuf>,
    /// The number of versions to transfer in parallel
    ///
    /// Lookups, and the modules that they have to read, run at four times this number. 1 means one version at a
    /// time throughout.
    #[arg(long, global = true, value_name = "N", default_value_t = 16, env = "TOFUMIRROR_JOBS")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// Time out a connection after this many seconds without progress
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60, env = "TOFUMIRROR_TIMEOUT")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    /// The number of retries after a server error (HTTP 5xx) or a broken connection
    #[arg(long, global = true, value_name = "N", default_value_t = 5, env = "TOFUMIRROR_RETRIES")]
    retries: u16,
    /// Trust the CA certificates in this PEM file, in addition to the system's (repeatable)
    #[arg(long, global = true, value_name = "FILE", env = "TOFUMIRROR_CA_FILE")]
    ca_file: Vec<PathBuf>,
    /// Connect to OCI registries over HTTP instead of HTTPS
    ///
    /// tofu has no such option, so it still needs HTTPS to install from the registry.
    #[arg(long, global = true, env = "TOFUMIRROR_PLAIN_HTTP", value_parser = BoolishValueParser::new())]
    plain_http: bool,
    /// Print the result as a JSON document instead of a table
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Also append the result to this file as a Markdown table
    #[arg(long, global = true, value_name = "FILE", env = "TOFUMIRROR_SUMMARY")]
    pub(crate) summary: Option<PathBuf>,
    /// Hide progress and the plan of a dry run; still print results, warnings and errors
    #[arg(long, short, global = true, env = "TOFUMIRROR_QUIET", value_parser = BoolishValueParser::new())]
    pub(crate) quiet: bool,
    /// Also log every HTTP request, and show each warning and error instead of grouping them by cause
    #[arg(long, short, global = true, env = "TOFUMIRROR_VERBOSE", value_parser = BoolishValueParser::new())]
    pub(crate) verbose: bool,
}

#[derive(Args)]
pub(crate) struct Destination {
    /// The destination: an OCI registry as `HOST/PREFIX`, or a layout folder [default: `to` in the settings file]
    ///
    /// With `HOST/PREFIX`, each provider goes to the repository `HOST/PREFIX/${namespace}/${type}`. For other names,
    /// pass your own template in single quotes. It can use `${hostname}`, `${namespace}` and `${type}`.
    #[arg(long, value_name = "STORE", env = "TOFUMIRROR_TO", hide_env_values = true)]
    pub(crate) to: Option<String>,
}

#[derive(Args)]
pub(crate) struct Choice {
    /// The provider platforms to use, or `all` (repeatable or comma-separated) [default: `platforms` in the settings
    /// file; otherwise `linux_amd64`, `linux_arm64` and this machine's from an origin registry, or every platform in a store]
    #[arg(long, value_name = "OS_ARCH", value_delimiter = ',', env = "TOFUMIRROR_PLATFORM")]
    platform: Vec<String>,
    #[command(flatten)]
    programs: For,
    #[command(flatten)]
    exclude: Exclude,
    #[command(flatten)]
    variables: Variables,
    /// Whether to include the registry and git modules that are called, and the providers that they require [default:
    /// `modules` in the settings file, or true]
    ///
    /// A call that cannot be mirrored is a failure. `all` means the same as `true`.
    #[arg(long, env = "TOFUMIRROR_MODULES", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = modules)]
    modules: Option<Modules>,
    #[command(flatten)]
    modules_to: ModulesTo,
}

#[derive(Args)]
pub(crate) struct For {
    /// The program that every root module is for [default: `for` in the settings file, or each root module's own]
    ///
    /// A source address without a hostname means `registry.opentofu.org` to `tofu`, and `registry.terraform.io` to
    /// `terraform`. A root module's own program is the one that its `terraform_binary`, its lock file or a file such as
    /// `.terraform-version` names, and otherwise `tofu`.
    #[arg(long = "for", value_enum, value_name = "PROGRAM", env = "TOFUMIRROR_FOR")]
    programs: Option<Programs>,
}

#[derive(Args)]
pub(crate) struct Exclude {
    /// Skip the folders that match this gitignore pattern, in addition to `exclude` in the settings file (repeatable)
    ///
    /// The pattern is relative to each folder that you pass.
    #[arg(long, value_name = "GLOB", env = "TOFUMIRROR_EXCLUDE")]
    exclude: Vec<String>,
}

#[derive(Args)]
pub(crate) struct ModulesTo {
    /// The repository template for modules in an OCI registry [default: `modules_to` in the settings file, or
    /// `HOST/PREFIX/modules/${namespace}/${name}/${system}`]
    #[arg(long, value_name = "TEMPLATE", env = "TOFUMIRROR_MODULES_TO", hide_env_values = true)]
    modules_to: Option<String>,
}

#[derive(Args)]
pub(crate) struct RequireSignatures {
    /// Reject providers that are not signed by a trusted key [default: `require_signatures` in the settings file, or
    /// false]
    ///
    /// A key is trusted if you pinned it with `signing_keys` in the settings file or with `--signing-key`, or if the
    /// origin registry supplied it during this run. An invalid signature is always rejected, even without this option.
    #[arg(long, env = "TOFUMIRROR_REQUIRE_SIGNATURES", value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    #[arg(hide_possible_values = true)]
    require_signatures: Option<bool>,
}

#[derive(Args)]
pub(crate) struct Strictness {
    #[command(flatten)]
    signatures: RequireSignatures,
    /// Fail instead of warning when the publisher did not build a requested platform [default: `require_platforms` in
    /// the settings file, or false]
    #[arg(long, env = "TOFUMIRROR_REQUIRE_PLATFORMS", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    require_platforms: Option<bool>,
}

#[derive(Args)]
pub(crate) struct DryRun {
    /// Show what would change, without writing anything
    ///
    /// The plan is the same as for a real run. It is printed on standard error, one line for each item that would
    /// change.
    #[arg(long, env = "TOFUMIRROR_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
}

#[derive(Args)]
pub(crate) struct Writing {
    #[command(flatten)]
    dry_run: DryRun,
    /// Upload in chunks of this size, such as `5MiB` [default: one request for each file, switching to chunks if the
    /// registry responds with HTTP 413]
    #[arg(long, value_name = "SIZE", env = "TOFUMIRROR_CHUNK_SIZE", value_parser = size)]
    chunk_size: Option<u64>,
}

#[derive(Args)]
pub(crate) struct ShardFlag {
    /// Split the providers and modules into N groups and process only group I, such as `2/4` [default: process all]
    ///
    /// Groups are numbered from 1. Use this to spread a large set over parallel CI jobs.
    #[arg(long, value_name = "I/N", env = "TOFUMIRROR_SHARD", value_parser = shard)]
    shard: Option<Shard>,
}

#[derive(Args)]
pub(crate) struct Moving {
    #[command(flatten)]
    shard: ShardFlag,
    #[command(flatten)]
    writing: Writing,
}

#[derive(Clone, Copy, ValueEnum)]
enum Programs {
    Tofu,
    Terraform,
    Both,
}

/// A group of flags, which writes what it says into the options.
pub(crate) trait Apply {
    fn apply(&self, options: &mut Options) -> Result<(), Error>;
}

impl Global {
    /// The variables for those flags that were passed, and without which the registry cannot be reached.
    pub(crate) fn connection_variables(&self) -> Vec<&'static str> {
        let all = [("TOFUMIRROR_CA_FILE", !self.ca_file.is_empty()), ("TOFUMIRROR_PLAIN_HTTP", self.plain_http)];
        all.into_iter()
            .filter(|(name, is_used)| *is_used && std::env::var_os(name).is_none())
            .map(|(name, _)| name)
            .collect()
    }

    pub(crate) fn options(&self) -> Options {
        Options {
            sets: Vec::new(),
            working_folder: ".".into(),
            other_paths: Vec::new(),
            settings: self.settings.clone(),
            cache: CacheSettings {
                layout: self.layout.clone(),
                user_folder: user_folders::cache(),
                max_size: self.cache_size,
            },
            platforms: None,
            programs: None,
            exclude: Vec::new(),
            assignments: Vec::new(),
            modules: None,
            modules_to: None,
            require_signatures: None,
            require_platforms: None,
            shard: None,
            mode: Mode::Execute,
            jobs: self.jobs.into(),
            timeout: Duration::from_secs(self.timeout.into()),
            retries: self.retries.into(),
            ca_files: self.ca_file.clone(),
            registry: oci::RegistrySettings {
                plain_http: self.plain_http,
                chunk_size: None,
                parallel_ranges: self.jobs > 1,
            },
        }
    }
}

impl Apply for Choice {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        if !self.platform.is_empty() {
            let platforms = Platforms::parse(self.platform.iter().map(|platform| platform.trim()));
            options.platforms = Some(platforms.map_err(|cause| Error::InvalidFlag { flag: "--platform", cause })?);
        }
        options.modules = self.modules;
        self.programs.apply(options)?;
        self.exclude.apply(options)?;
        self.variables.apply(options)?;
        self.modules_to.apply(options)
    }
}

impl Apply for For {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.programs = self.programs.map(|programs| match programs {
            Programs::Tofu => vec![Program::Tofu],
            Programs::Terraform => vec![Program::Terraform],
            Programs::Both => vec![Program::Tofu, Program::Terraform],
        });
        Ok(())
    }
}

impl Apply for Exclude {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.exclude.clone_from(&self.exclude);
        Ok(())
    }
}

impl Apply for ModulesTo {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        let template = self.modules_to.as_deref().map(Template::parse_modules).transpose();
        options.modules_to = template.map_err(|cause| Error::InvalidFlag { flag: "--modules-to", cause })?;
        Ok(())
    }
}

impl Apply for Strictness {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.require_platforms = self.require_platforms;
        self.signatures.apply(options)
    }
}

impl Apply for RequireSignatures {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.require_signatures = self.require_signatures;
        Ok(())
    }
}

impl Apply for Writing {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.registry.chunk_size = self.chunk_size;
        self.dry_run.apply(options)
    }
}

impl Apply for DryRun {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.mode = if self.dry_run { Mode::DryRun } else { Mode::Execute };
        Ok(())
    }
}

impl Apply for ShardFlag {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.shard = self.shard;
        Ok(())
    }
}

impl Apply for Moving {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        self.shard.apply(options).and_then(|()| self.writing.apply(options))
    }
}

pub(crate) fn shim_name(text: &str) -> Result<String, String> {
    let is_valid = !text.contains(['/', '\\']) && crate::command_line::is_client(text);
    is_valid
        .then(|| text.to_owned())
        .ok_or_else(|| "expected a program's name with a version, as in `tofu1.12.6`".to_owned())
}

pub(crate) fn size(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= 1000 => Ok(size.as_u64()),
        Ok(_) => Err("the minimum is 1kB; add a unit, as in `10MB`".to_owned()),
        Err(_) => Err("expected a number with a unit, as in `10MB` or `4GiB`".to_owned()),
    }
}

/// Like [`size`], and allows 0.
pub(crate) fn size_or_zero(text: &str) -> Result<u64, String> {
    if text == "0" { Ok(0) } else { size(text) }
}

/// One value of `--sha256`.
#[derive(Clone)]
pub(crate) struct Checksums(pub(crate) Vec<oci::Digest>);

/// Each line that starts with a checksum counts, so the whole output of `export` or `sha256sum` will do.
pub(crate) fn sha256(text: &str) -> Result<Checksums, &'static str> {
    let words = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_whitespace().next());
    let found: Vec<_> = words.filter_map(|word| oci::Digest::from_hex(word.trim_start_matches("sha256:"))).collect();
    (!found.is_empty()).then_some(Checksums(found)).ok_or("expected 64 hexadecimal digits")
}

/// Parsed here rather than by clap, whose errors repeat the value, which may be a URL with a token.
pub(crate) fn name(text: &str) -> Result<model::Name, Error> {
    model::Name::parse(text).map_err(|cause| Error::InvalidFlag { flag: "NAME", cause })
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("expected an address with a port, as in `0.0.0.0:8443`")
}

fn modules(text: &str) -> Result<Modules, &'static str> {
    match BoolishValueParser::new().parse_ref(&clap::Command::default(), None, text.as_ref()) {
        _ if text.eq_ignore_ascii_case("all") => Ok(Modules::All),
        Ok(true) => Ok(Modules::All),
        Ok(false) => Ok(Modules::None),
        Err(_) => Err("expected `true` or `false`"),
    }
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    let shard =
        numbers.filter(|(index, count)| (1..=*count).contains(index)).map(|(index, count)| Shard { index, count });
    shard.ok_or("expected I/N with I from 1 to N, as in `2/4`")
}

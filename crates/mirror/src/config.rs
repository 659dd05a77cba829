//! The configuration of one run: flags and variables, merged with the settings file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use model::{Address, Modules, Platforms, Program, ProviderAddress, Settings, StoreLocation, Template};
use oci::Digest;

use crate::environment::Environment;
use crate::error::{Error, Usage};
use crate::files::read_input;
use crate::mode::Mode;

/// The values of flags and variables. `None` leaves the choice to the settings file.
#[derive(Clone, Debug)]
pub struct Options {
    pub sets: Vec<PathBuf>,
    pub settings: Option<PathBuf>,
    pub layout: PathBuf,
    pub platforms: Option<Platforms>,
    pub programs: Option<Vec<Program>>,
    /// In addition to those in the settings file.
    pub exclude: Vec<String>,
    pub modules: Option<Modules>,
    pub modules_to: Option<Template>,
    pub require_signatures: Option<bool>,
    pub require_platforms: Option<bool>,
    pub shard: Option<Shard>,
    pub mode: Mode,
    pub jobs: usize,
    pub timeout: Duration,
    pub retries: usize,
    pub ca_files: Vec<PathBuf>,
    pub registry: oci::RegistrySettings,
}

/// Part `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) options: Options,
    pub(crate) settings: Settings,
    pub(crate) settings_file: Option<PathBuf>,
    /// For paths that are relative to a SET argument.
    pub(crate) excluded: Gitignore,
    /// tofu's `OPENTOFU_ENFORCE_GPG_VALIDATION`.
    pub(crate) enforce_gpg_validation: bool,
    /// tofu's `OPENTOFU_ENFORCE_GPG_EXPIRATION`.
    pub(crate) enforce_gpg_expiration: bool,
}

impl Config {
    pub(crate) fn load(options: Options, environment: &Environment) -> Result<Self, Error> {
        let settings_file = find_settings(&options)?;
        let settings = match &settings_file {
            Some(file) => Settings::parse(&file.display().to_string(), &read_input(file)?)?,
            None => Settings::default(),
        };
        let is_true = |name| environment.text(name) == Some("true");
        Ok(Self {
            excluded: exclusions(&options, &settings)?,
            options,
            settings,
            settings_file,
            enforce_gpg_validation: is_true("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            enforce_gpg_expiration: is_true("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
        })
    }

    /// The settings' `to`. A path there is relative to the settings file.
    pub(crate) fn default_store(&self) -> Option<StoreLocation> {
        let folder = self.settings_file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        self.settings.to.clone().map(|to| match to {
            StoreLocation::Path(path) => StoreLocation::Path(folder.join(path)),
            remote => remote,
        })
    }

    /// The SET arguments, or else the current folder.
    pub(crate) fn set_paths(&self) -> Vec<PathBuf> {
        if self.options.sets.is_empty() { vec![".".into()] } else { self.options.sets.clone() }
    }

    /// The platforms that a flag, a variable or the settings give for the provider.
    pub(crate) fn platforms(&self, address: &ProviderAddress) -> Option<Platforms> {
        self.options.platforms.clone().or_else(|| self.settings.policy(address).platforms)
    }

    pub(crate) fn programs(&self) -> &[Program] {
        self.options.programs.as_deref().or(self.settings.programs.as_deref()).unwrap_or(&[Program::Tofu])
    }

    /// The `--for` that a hint about `tofumirror lock` must name. `None` if the default is right.
    pub(crate) fn lock_for(&self, program: Program) -> Option<Program> {
        let is_default = |programs: &Option<Vec<Program>>| programs.as_ref().is_none_or(|it| *it == [Program::Tofu]);
        (!is_default(&self.options.programs) || !is_default(&self.settings.programs)).then_some(program)
    }

    pub(crate) fn modules(&self) -> Modules {
        self.options.modules.unwrap_or(self.settings.modules)
    }

    pub(crate) fn follows_modules(&self) -> bool {
        self.modules() != Modules::None
    }

    /// Whether consumers reach `location`, which is `host[:port]/path`, without the mirror.
    pub(crate) fn is_direct(&self, location: &str) -> bool {
        self.settings.direct.iter().any(|prefix| prefix.covers(location))
    }

    pub(crate) fn modules_to(&self) -> Option<&Template> {
        self.options.modules_to.as_ref().or(self.settings.modules_to.as_ref())
    }

    pub(crate) fn requires_platforms(&self) -> bool {
        self.options.require_platforms.unwrap_or(self.settings.require_platforms)
    }

    /// Decided by a hash of the address, so that the shards agree even if one of them fails to read a module.
    pub(crate) fn in_shard(&self, address: &Address) -> bool {
        self.options.shard.is_none_or(|Shard { index, count }| {
            let hash = Digest::of(address.to_string().as_bytes()).hex();
            u32::from_str_radix(&hash[..8], 16).is_ok_and(|hash| hash % count == index - 1)
        })
    }
}

/// A later pattern wins, so the flags come last.
fn exclusions(options: &Options, settings: &Settings) -> Result<Gitignore, Error> {
    let in_settings = settings.exclude.iter().map(|(pattern, place)| (pattern, place.to_string()));
    let mut patterns = GitignoreBuilder::new("");
    for (pattern, place) in in_settings.chain(options.exclude.iter().map(|it| (it, "`--exclude`".to_owned()))) {
        // PowerShell completes a folder as `.\draft\`. In any other pattern, a backslash is an escape.
        let is_native = cfg!(windows) && pattern.starts_with(r".\");
        let pattern = &if is_native { pattern.replace('\\', "/") } else { pattern.clone() };
        // To git, `./draft` matches nothing, although it is how a shell completes the path.
        let pattern = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
        patterns.add_line(None, pattern).map_err(|error| Usage::ExcludePattern { place, reason: error.to_string() })?;
    }
    Ok(patterns
        .build()
        .map_err(|error| Usage::ExcludePattern { place: "`exclude`".to_owned(), reason: error.to_string() })?)
}

fn find_settings(options: &Options) -> Result<Option<PathBuf>, Error> {
    if options.settings.is_some() {
        return Ok(options.settings.clone());
    }
    let beside =
        |set: &PathBuf| if set.is_dir() { set.join(Settings::NAME) } else { set.with_file_name(Settings::NAME) };
    let candidates =
        if options.sets.is_empty() { vec![Settings::NAME.into()] } else { options.sets.iter().map(beside).collect() };
    let mut found = candidates.into_iter().filter_map(|file: PathBuf| Some((file.canonicalize().ok()?, file)));
    let Some((identity, first)) = found.next() else { return Ok(None) };
    match found.find(|(other, _)| *other != identity) {
        None => Ok(Some(first)),
        Some((_, second)) => Err(Usage::TwoSettingsFiles { first, second }.into()),
    }
}

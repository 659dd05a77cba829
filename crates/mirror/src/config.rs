//! The configuration of one run: flags and variables, merged with the settings file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use estate::Assignment;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use logins::Environment;
use model::{Address, Hostname, Modules, Platforms, Program, Settings, StoreLocation, Template};
use oci::Digest;

use crate::error::{Error, Usage};
use crate::mode::Mode;

/// The values of flags and variables. `None` leaves the choice to the settings file.
#[derive(Clone, Debug)]
pub struct Options {
    pub sets: Vec<PathBuf>,
    /// What stands in for the set if there is none. For `exec`, that is the folder that its command changes to.
    pub working_folder: PathBuf,
    pub settings: Option<PathBuf>,
    pub layout: PathBuf,
    pub platforms: Option<Platforms>,
    pub programs: Option<Vec<Program>>,
    /// In addition to those in the settings file.
    pub exclude: Vec<String>,
    pub assignments: Vec<Assignment>,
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

/// The one value that a run takes its settings from. The flags have been applied to it.
#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "the settings are independent")]
pub struct Config {
    /// The SET arguments.
    pub sets: Vec<PathBuf>,
    /// The SET arguments, or else the folder that the command works in.
    pub set_paths: Vec<PathBuf>,
    /// With the values of flags and variables in place of the file's. A path in it is relative to the current folder.
    pub settings: Settings,
    pub(crate) settings_file: Option<PathBuf>,
    /// Whether the user named the settings file, rather than it being found.
    pub(crate) has_named_settings: bool,
    /// At least one.
    pub programs: Vec<Program>,
    /// Whether a flag or the file chose a program other than the default.
    has_other_program: bool,
    /// The calls that are read from a mirror for their constraints, even where modules are not mirrored.
    pub(crate) modules_to_read: Modules,
    /// For paths that are relative to a SET argument.
    pub(crate) excluded: Gitignore,
    /// The values for the variables of every root module.
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) layout: PathBuf,
    shard: Option<Shard>,
    pub(crate) mode: Mode,
    pub(crate) jobs: usize,
    pub(crate) has_ca_files: bool,
    pub(crate) registry: oci::RegistrySettings,
    /// tofu's `OPENTOFU_ENFORCE_GPG_VALIDATION`.
    pub(crate) enforce_gpg_validation: bool,
    /// tofu's `OPENTOFU_ENFORCE_GPG_EXPIRATION`.
    pub(crate) enforce_gpg_expiration: bool,
}

impl Config {
    pub(crate) fn resolve(options: Options, environment: &Environment) -> Result<Self, Error> {
        let settings_file = find_settings(&options)?.map(|file| file.strip_prefix(".").unwrap_or(&file).to_owned());
        let mut settings = match &settings_file {
            Some(file) => estate::read_settings(file)?,
            None => Settings::default(),
        };
        let excluded = exclusions(&options, &settings)?;
        let has_other_program =
            [&options.programs, &settings.programs].into_iter().flatten().any(|it| *it != [Program::Tofu]);

        if let (Some(StoreLocation::Path(path)), Some(folder)) =
            (&mut settings.to, settings_file.as_deref().and_then(Path::parent))
        {
            *path = folder.join(&*path);
        }
        settings.modules = options.modules.unwrap_or(settings.modules);
        settings.modules_to = options.modules_to.or(settings.modules_to);
        settings.require_platforms = options.require_platforms.unwrap_or(settings.require_platforms);
        settings.override_policies(options.platforms, options.require_signatures);

        let is_true = |name| environment.text(name) == Some("true");
        Ok(Self {
            set_paths: if options.sets.is_empty() { vec![options.working_folder] } else { options.sets.clone() },
            sets: options.sets,
            programs: options.programs.or(settings.programs.take()).unwrap_or_else(|| vec![Program::Tofu]),
            has_other_program,
            settings,
            settings_file,
            has_named_settings: options.settings.is_some(),
            modules_to_read: if options.modules == Some(Modules::None) { Modules::None } else { Modules::All },
            excluded,
            assignments: options.assignments,
            layout: options.layout,
            shard: options.shard,
            mode: options.mode,
            jobs: options.jobs,
            has_ca_files: !options.ca_files.is_empty(),
            registry: options.registry,
            enforce_gpg_validation: is_true("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            enforce_gpg_expiration: is_true("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
        })
    }

    /// The program that a hint about `tofumirror lock` must name. `None` if the default is right.
    pub(crate) fn lock_for(&self, program: Program) -> Option<Program> {
        self.has_other_program.then_some(program)
    }

    /// The origin registries that are known without reading any root module.
    pub fn named_hosts(&self) -> impl Iterator<Item = Hostname> {
        [Program::Tofu, Program::Terraform]
            .map(Program::registry)
            .into_iter()
            .chain(self.settings.named_hosts().cloned())
    }

    /// Whether consumers reach `location`, which is `host[:port]/path`, without the mirror.
    pub fn is_direct(&self, location: &str) -> bool {
        self.settings.direct.iter().any(|prefix| prefix.covers(location))
    }

    /// Decided by a hash of the address, so that the shards agree even if one of them fails to read a module.
    pub(crate) fn in_shard(&self, address: &Address) -> bool {
        self.shard.is_none_or(|Shard { index, count }| {
            let hash = Digest::of(address.to_string().as_bytes()).hex();
            u32::from_str_radix(&hash[..8], 16).is_ok_and(|hash| hash % count == index - 1)
        })
    }
}

/// A later pattern wins, so the flags come last.
fn exclusions(options: &Options, settings: &Settings) -> Result<Gitignore, Error> {
    let in_settings = settings.exclude.iter().map(|(pattern, place)| (pattern, Some(place.clone())));
    let mut patterns = GitignoreBuilder::new("");
    for (pattern, place) in in_settings.chain(options.exclude.iter().map(|it| (it, None))) {
        // PowerShell completes a folder as `.\draft\`. In any other pattern, a backslash is an escape.
        let is_native = cfg!(windows) && pattern.starts_with(r".\");
        let pattern = &if is_native { pattern.replace('\\', "/") } else { pattern.clone() };
        // To git, `./draft` matches nothing, although it is how a shell completes the path.
        let pattern = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
        patterns.add_line(None, pattern).map_err(|error| Usage::ExcludePattern { place, reason: error.to_string() })?;
    }
    Ok(patterns.build().map_err(|error| Usage::ExcludePattern { place: None, reason: error.to_string() })?)
}

fn find_settings(options: &Options) -> Result<Option<PathBuf>, Error> {
    if options.settings.is_some() {
        return Ok(options.settings.clone());
    }
    if options.sets.is_empty() {
        let candidates = [options.working_folder.join(Settings::NAME), Settings::NAME.into()];
        return Ok(candidates.into_iter().find(|file| file.exists()));
    }
    let beside =
        |set: &PathBuf| if set.is_dir() { set.join(Settings::NAME) } else { set.with_file_name(Settings::NAME) };
    let candidates = options.sets.iter().map(beside);
    let mut found = candidates.filter_map(|file| Some((file.canonicalize().ok()?, file)));
    let Some((identity, first)) = found.next() else { return Ok(None) };
    match found.find(|(other, _)| *other != identity) {
        None => Ok(Some(first)),
        Some((_, second)) => Err(Usage::TwoSettingsFiles { first, second }.into()),
    }
}

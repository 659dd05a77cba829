//! The configuration of one run: flags and variables, merged with the settings file.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use estate::{Assignment, Exclusions};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use logins::Environment;
use model::{Address, Hostname, Modules, Place, Platforms, Program, Settings, StoreLocation, Template};
use oci::Digest;

use crate::cache::CacheSettings;
use crate::error::{Error, Usage};
use crate::event::Events;
use crate::mode::Mode;
use crate::project::Project;
use crate::project_lock::Lock;

/// The values of flags and variables. `None` leaves the choice to the settings file.
#[derive(Clone, Debug)]
pub struct Options {
    pub sets: Vec<PathBuf>,
    /// What stands in for the set if there is none. For `exec`, that is the folder that its command changes to.
    pub working_folder: PathBuf,
    /// Other paths that the command reads, in case no set is in a project.
    pub other_paths: Vec<PathBuf>,
    pub settings: Option<PathBuf>,
    pub cache: CacheSettings,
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
    /// The one that the sets are in, even if the user has named other settings.
    pub project: Option<Project>,
    pub settings_file: Option<PathBuf>,
    /// Where `tofumirror.lock` is or would be. `None` without a settings file.
    pub(crate) lock_file: Option<PathBuf>,
    pub(crate) lock: Option<Arc<Lock>>,
    /// Whether the user named the settings file, rather than it being found.
    pub(crate) has_named_settings: bool,
    /// At least one. `None` if each root module has its own.
    pub programs: Option<Vec<Program>>,
    /// Whether `tofumirror lock` without a flag may take a root module for another program than this run does.
    has_other_program: bool,
    pub(crate) excluded: Exclusions,
    /// The values for the variables of every root module.
    pub(crate) assignments: Vec<Assignment>,
    pub cache: CacheSettings,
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
    pub(crate) fn resolve(options: Options, environment: &Environment, events: &Events) -> Result<Self, Error> {
        let fallbacks = [&options.other_paths[..], &[options.working_folder.clone(), ".".into()]].concat();
        let project = match &options.settings {
            None => Project::find(&options.sets, &fallbacks, events)?,
            Some(_) => Project::find(&options.sets, &fallbacks, &Events::ignored()).ok().flatten(),
        };
        let named = options.settings.as_ref().map(|file| file.strip_prefix(".").unwrap_or(file).to_owned());
        let settings_file = named.or_else(|| Some(project.as_ref()?.file.clone()));
        let mut settings = match &settings_file {
            Some(file) => estate::read_settings(file)?,
            None => Settings::default(),
        };
        let excluded = Exclusions {
            project: project.as_ref().filter(|_| options.settings.is_none()).map(|it| it.real_folder.clone()),
            in_settings: patterns(settings.exclude.iter().map(|(pattern, place)| (pattern, Some(place.clone()))))?,
            for_sets: patterns(options.exclude.iter().map(|pattern| (pattern, None)))?,
        };
        let programs = options.programs.clone().or(settings.programs.clone());
        let has_other_program = programs
            .as_deref()
            .is_some_and(|it| it.len() > 1 || it != settings.programs.as_deref().unwrap_or(&[Program::Tofu]));
        if let (Some(StoreLocation::Path(to)), Some(file)) = (&mut settings.to, &settings_file) {
            let folder = file.parent().unwrap_or(Path::new(""));
            // A stored file has to keep its meaning, so unlike a flag it is not refused.
            if may_mean_registry(to, folder) {
                events.warn(format!("`to` in `{}` names a new folder, because its first part has no dot or port; for a registry, write its full hostname", file.display()));
            }
            *to = folder.join(&*to);
        }
        settings.modules = options.modules.unwrap_or(settings.modules);
        settings.modules_to = options.modules_to.or(settings.modules_to);
        settings.require_platforms = options.require_platforms.unwrap_or(settings.require_platforms);
        settings.override_policies(options.platforms, options.require_signatures);
        for (platform, meant) in settings.misspelt_platforms() {
            events.warn(format!("`{platform}` is not a known platform; did you mean `{meant}`?"));
        }

        // It belongs to the root modules, so naming other settings must not turn off that of their project.
        let of_project = project.as_ref().map(|it| Lock::beside(&it.file)).filter(|file| Lock::exists(file));
        let lock_file = of_project.or_else(|| settings_file.as_deref().map(Lock::beside));
        let lock = lock_file.as_deref().map(Lock::read).transpose()?.flatten().map(Arc::new);
        let is_true = |name| environment.text(name) == Some("true");
        Ok(Self {
            set_paths: if options.sets.is_empty() { vec![options.working_folder] } else { options.sets.clone() },
            sets: options.sets,
            programs,
            project,
            has_other_program,
            settings,
            settings_file,
            lock_file,
            lock,
            has_named_settings: options.settings.is_some(),
            excluded,
            assignments: options.assignments,
            cache: options.cache,
            shard: options.shard,
            mode: options.mode,
            jobs: options.jobs,
            has_ca_files: !options.ca_files.is_empty(),
            registry: options.registry,
            enforce_gpg_validation: is_true("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            enforce_gpg_expiration: is_true("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
        })
    }

    /// The program for what has no root module to tell.
    pub fn default_program(&self) -> Program {
        self.programs.as_ref().map_or(Program::Tofu, |programs| programs[0])
    }

    /// The program that a hint about `tofumirror lock` must name. `None` if the default is right.
    pub(crate) fn lock_for(&self, program: Program) -> Option<Program> {
        self.has_other_program.then_some(program)
    }

    /// The origin registries that are known without reading any root module.
    pub fn named_hosts(&self) -> impl Iterator<Item = Hostname> {
        Program::BOTH.map(Program::registry).into_iter().chain(self.settings.named_hosts().cloned())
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

/// Whether a store's path, which was written in `folder`, looks like a registry without its domain.
pub fn may_mean_registry(path: &Path, folder: &Path) -> bool {
    let mut parts = path.components();
    let (Some(Component::Normal(first)), Some(_)) = (parts.next(), parts.next()) else { return false };
    !first.to_string_lossy().starts_with('.') && !folder.join(first).exists()
}

/// Each pattern has its place, if it is from a file.
fn patterns<'a>(lines: impl Iterator<Item = (&'a String, Option<Place>)>) -> Result<Gitignore, Error> {
    let mut patterns = GitignoreBuilder::new("");
    for (pattern, place) in lines {
        // PowerShell completes a folder as `.\draft\`. In any other pattern, a backslash is an escape.
        let is_native = cfg!(windows) && pattern.starts_with(r".\");
        let pattern = &if is_native { pattern.replace('\\', "/") } else { pattern.clone() };
        // To git, `./draft` matches nothing, although it is how a shell completes the path.
        let pattern = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
        patterns.add_line(None, pattern).map_err(|error| Usage::ExcludePattern { place, reason: error.to_string() })?;
    }
    Ok(patterns.build().map_err(|error| Usage::ExcludePattern { place: None, reason: error.to_string() })?)
}

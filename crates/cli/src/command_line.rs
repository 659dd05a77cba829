//! What the words of a command for `exec`, or for a shim, say about it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use logins::Environment;
use mirror::InitCommand;
use model::Program;
use serve::client::{Intent, Reach};

use crate::error::Error;

/// The programs that install from a mirror.
pub(crate) const CLIENTS: [&str; 3] = ["tofu", "terraform", "terragrunt"];
/// These name the program that Terragrunt runs.
pub(crate) const TF_PATH: &str = "TG_TF_PATH";
pub(crate) const TF_PATH_FLAG: &str = "--tf-path";
/// How much of a wrapper script is read.
const SCRIPT_START: u64 = 16 << 10;
const ARGUMENTS: &str = "TF_CLI_ARGS";
/// Those flags of `apply` whose value is a file, which may be the next word.
const FILE_FLAGS: [&str; 7] = ["backup", "exclude-file", "json-into", "state", "state-out", "target-file", "var-file"];
/// The variables that turn on Terragrunt's provider cache.
pub(crate) const PROVIDER_CACHE: [&str; 2] = ["TG_PROVIDER_CACHE", "TERRAGRUNT_PROVIDER_CACHE"];

/// A program and its arguments.
pub(crate) struct CommandLine(pub(crate) Vec<OsString>);

impl CommandLine {
    /// `None` for a script or for Terragrunt, which may run either.
    pub(crate) fn program(&self) -> Option<Program> {
        Program::of_command(&self.0[0].to_string_lossy())
    }

    /// `variables`, with the program's arguments in `TF_CLI_ARGS`, which is where the reader of roots looks for `-var`.
    pub(crate) fn environment_for_reading(&self, variables: impl Iterator<Item = (OsString, OsString)>) -> Environment {
        let (own, others): (Vec<_>, Vec<_>) = variables.partition(|(name, _)| name == ARGUMENTS);
        let words = self.0.iter().skip(1).filter(|_| self.is_client());
        let quoted = words.map(|word| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''")));
        let all: Vec<_> = own.into_iter().filter_map(|(_, text)| text.into_string().ok()).chain(quoted).collect();
        let tf_path = self.value_of(TF_PATH_FLAG).map(|path| (TF_PATH.into(), path.into()));
        others
            .into_iter()
            .chain((!all.is_empty()).then(|| (ARGUMENTS.into(), all.join(" ").into())))
            .chain(tf_path)
            .collect()
    }

    pub(crate) fn is_client(&self) -> bool {
        is_client(&self.0[0].to_string_lossy())
    }

    fn is_terragrunt(&self) -> bool {
        model::is_command_for("terragrunt", &self.0[0].to_string_lossy())
    }

    /// Whether it may download a provider or a module.
    pub(crate) fn installs(&self) -> bool {
        if !self.is_client() {
            return true;
        }
        if self.asks_for_help() {
            return false;
        }
        if self.is_terragrunt() {
            // Any later word may be the value of a flag.
            let mut words = self.words();
            return !matches!(
                (words.next(), words.next()),
                (None | Some("hclfmt" | "find" | "fd" | "list" | "ls" | "dag" | "help"), _)
                    | (Some("hcl"), Some("fmt" | "format"))
            );
        }
        matches!(self.subcommand(), (Some("init" | "get" | "stacks"), _) | (Some("providers"), Some("lock" | "mirror")))
    }

    /// Fails if it would plan with what is denied, or with a module that `tofumirror.lock` has moved.
    pub(crate) fn check_before_plan(&self, settings: Option<&Path>, environment: &Environment) -> Result<(), Error> {
        let (folder, (name, _)) = (self.working_folder(), self.subcommand());
        let plans = matches!(name, Some("apply" | "destroy" | "import" | "plan" | "refresh" | "test"));
        if plans && self.program().is_some() && !self.asks_for_help() {
            let is_saved = name == Some("apply") && self.ends_with_saved_plan(&folder);
            mirror::check_before_plan(&folder, settings, is_saved, environment)
                .map_err(|error| Error::BeforePlan(Box::new(error.into())))?;
        }
        Ok(())
    }

    fn ends_with_saved_plan(&self, folder: &Path) -> bool {
        let words: Vec<_> = self.words().collect();
        let takes_file = |word: &str| word.starts_with('-') && FILE_FLAGS.contains(&word.trim_start_matches('-'));
        matches!(&words[..], [.., before, last] if !takes_file(before) && folder.join(last).is_file())
    }

    fn asks_for_help(&self) -> bool {
        let mut own = self.words().take_while(|word| *word != "--");
        own.any(|word| word.starts_with('-') && ["h", "help", "v", "version"].contains(&word.trim_start_matches('-')))
    }

    /// `None` unless it is an `init` of tofu or Terraform, in a root module that is already there. It starts `file`.
    pub(crate) fn init(&self, environment: &Environment, file: &Path) -> Option<InitCommand> {
        let named = self.program().filter(|_| self.subcommand().0 == Some("init") && self.reach() == Reach::Root)?;
        // During a migration, `terraform` is often a link to tofu.
        let program = Program::of_command(&estate::real_path(file).to_string_lossy()).unwrap_or(named);
        let mut command = InitCommand::new(program, self.working_folder(), environment.clone());
        command.may_differ = may_change_init(file, program);
        Some(command)
    }

    fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().skip(1).filter_map(|word| word.to_str())
    }

    /// A word may be a whole script.
    fn has(&self, text: &str) -> bool {
        self.words().any(|word| word.contains(text))
    }

    /// The first two words that are not flags.
    fn subcommand(&self) -> (Option<&str>, Option<&str>) {
        let mut names = self.words().filter(|word| !word.starts_with('-'));
        (names.next(), names.next())
    }

    fn reach(&self) -> Reach {
        match self.program() {
            None if self.is_terragrunt() => Reach::Units,
            None => Reach::Set,
            Some(_) if !self.installs() => Reach::Nothing,
            Some(_) if self.has("-from-module") => Reach::CopiedRoot,
            Some(_) => Reach::Root,
        }
    }

    /// For `providers lock`, Terragrunt's provider cache ignores `host` blocks and asks the real registry.
    pub(crate) fn bypasses_provider_cache(&self) -> bool {
        self.is_terragrunt() && self.0.array_windows().any(|[first, second]| first == "providers" && second == "lock")
    }

    /// `environment` is the one for reading, and `file` is what will be started.
    pub(crate) fn intent(&self, environment: &Environment, file: &Path) -> Intent {
        let is_on = |name| environment.text(name).is_some_and(|value| value.starts_with(['1', 't', 'T']));
        let is_in_words = self.has("--provider-cache") || self.has("PROVIDER_CACHE=");
        let has_source_variable = ["TG_SOURCE", "TERRAGRUNT_SOURCE"]
            .iter()
            .any(|start| environment.all().any(|(name, _)| name.starts_with(start)));
        let download_variable =
            || ["TG_DOWNLOAD_DIR", "TERRAGRUNT_DOWNLOAD"].iter().find_map(|it| environment.path(it));
        let download_dir = self.value_of("--download-dir").map(PathBuf::from).or_else(download_variable);
        let init = self.init(environment, file);
        let program = self.program().filter(|_| self.subcommand().0 == Some("get") && self.reach() == Reach::Root);
        Intent {
            reach: self.reach(),
            folder: self.working_folder(),
            has_provider_cache: is_in_words || PROVIDER_CACHE.into_iter().any(is_on),
            upgrades: init.as_ref().map_or_else(|| self.has("-upgrade"), InitCommand::upgrades),
            has_other_sources: has_source_variable
                || ["--source", "scaffold", "catalog"].iter().any(|text| self.has(text)),
            download_dir: download_dir.map(|path| self.working_folder().join(path)),
            init: init.map(Into::into),
            get: program.map(|program| InitCommand::new(program, self.working_folder(), environment.clone())),
        }
    }

    /// The folder of tofu's `-chdir` or Terragrunt's `--working-dir`, or else the current one.
    pub(crate) fn working_folder(&self) -> PathBuf {
        let chdir = self.0.iter().find_map(|word| word.to_str()?.strip_prefix("-chdir="));
        chdir.or_else(|| self.value_of("--working-dir")).unwrap_or(".").into()
    }

    /// The value of one of Terragrunt's flags.
    pub(crate) fn value_of(&self, flag: &str) -> Option<&str> {
        let joined = self.words().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        joined.or_else(|| self.words().skip_while(|word| *word != flag).nth(1))
    }

    /// Whether the exit code 2 means that a plan has succeeded and has changes.
    pub(crate) fn has_detailed_exit_code(&self) -> bool {
        self.0
            .iter()
            .any(|word| word.to_str().is_some_and(|word| word.trim_start_matches('-').starts_with("detailed-exitcode")))
    }
}

/// Whether `command` is one of [`CLIENTS`], perhaps with a folder or a version.
pub(crate) fn is_client(command: &str) -> bool {
    CLIENTS.iter().any(|name| model::is_command_for(name, command))
}

/// Whether `file` is a script that mentions another program, or a flag that changes what `init` writes to the lock file.
fn may_change_init(file: &Path, program: Program) -> bool {
    let mut start = Vec::new();
    File::open(file).and_then(|file| file.take(SCRIPT_START).read_to_end(&mut start)).ok();
    let script = String::from_utf8_lossy(start.strip_prefix(b"#!").unwrap_or_default());
    let runs_tofu =
        program == Program::Terraform && script.split(|it: char| !it.is_alphanumeric()).any(|word| word == "tofu");
    runs_tofu || ["-lockfile", "-plugin-dir"].iter().any(|flag| script.contains(flag))
}

//! `exec`: serves a store on loopback for as long as a command runs.

use std::ffi::OsString;
use std::future::pending;
use std::path::{Path, PathBuf};

use logins::Environment;
use mirror::{Context, Event};
use model::{Program, StoreLocation};
use serve::Loopback;
use serve::client::{Exec, Intent, Reach};

use crate::child::{self, Running};
use crate::error::Error;
use crate::signal;
use crate::terminal::Terminal;

const ARGUMENTS: &str = "TF_CLI_ARGS";
/// The variables that turn on Terragrunt's provider cache.
const PROVIDER_CACHE: [&str; 2] = ["TG_PROVIDER_CACHE", "TERRAGRUNT_PROVIDER_CACHE"];

/// A program and its arguments.
pub(crate) struct CommandLine(pub(crate) Vec<OsString>);

impl CommandLine {
    /// `None` for a script or for Terragrunt, which may run either.
    pub(crate) fn program(&self) -> Option<Program> {
        Program::of_command(&self.0[0].to_string_lossy())
    }

    /// Our variables, with the program's arguments in `TF_CLI_ARGS`, which is where the reader of roots looks for `-var`.
    pub(crate) fn environment_for_reading(&self) -> Environment {
        let words = self.0.iter().skip(1).filter(|_| self.program().is_some() || self.runs("terragrunt"));
        let quoted = words.map(|word| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''")));
        let all: Vec<_> = std::env::var(ARGUMENTS).into_iter().chain(quoted).collect();
        let others = std::env::vars_os().filter(|(name, _)| name != ARGUMENTS);
        let tf_path = self.value_of("--tf-path").map(|path| ("TG_TF_PATH".into(), path.into()));
        others.chain((!all.is_empty()).then(|| (ARGUMENTS.into(), all.join(" ").into()))).chain(tf_path).collect()
    }

    fn runs(&self, name: &str) -> bool {
        Path::new(&self.0[0]).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name))
    }

    /// For `providers lock`, Terragrunt's provider cache ignores `host` blocks and asks the real registry.
    fn bypasses_provider_cache(&self) -> bool {
        self.runs("terragrunt")
            && self.0.array_windows().any(|[first, second]| first == "providers" && second == "lock")
    }

    fn intent(&self, environment: &Environment) -> Intent {
        let words: Vec<_> = self.0.iter().skip(1).filter_map(|word| word.to_str()).collect();
        // A word may be a whole script.
        let has = |text: &str| words.iter().any(|word| word.contains(text));
        let reach = match words.iter().find(|word| !word.starts_with('-')).copied() {
            _ if self.runs("terragrunt") => Reach::Units,
            _ if self.program().is_none() => Reach::Set,
            Some("init" | "get" | "providers") if has("-from-module") => Reach::CopiedRoot,
            Some("init" | "get" | "providers") => Reach::Root,
            _ => Reach::Nothing,
        };
        let is_on = |name| environment.text(name).is_some_and(|value| value.starts_with(['1', 't', 'T']));
        let is_in_words = has("--provider-cache") || has("PROVIDER_CACHE=");
        let has_provider_cache = is_in_words || PROVIDER_CACHE.into_iter().any(is_on);
        Intent { reach, folder: self.working_folder(), has_provider_cache, upgrades: has("-upgrade") }
    }

    /// The folder of tofu's `-chdir` or Terragrunt's `--working-dir`, or else the current one.
    pub(crate) fn working_folder(&self) -> PathBuf {
        let chdir = self.0.iter().find_map(|word| word.to_str()?.strip_prefix("-chdir="));
        chdir.or_else(|| self.value_of("--working-dir")).unwrap_or(".").into()
    }

    /// The value of one of Terragrunt's flags.
    fn value_of(&self, flag: &str) -> Option<&str> {
        let words = || self.0.iter().filter_map(|word| word.to_str());
        let joined = words().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        joined.or_else(|| words().skip_while(|word| *word != flag).nth(1))
    }

    /// Whether the exit code 2 means that a plan has succeeded and has changes.
    pub(crate) fn has_detailed_exit_code(&self) -> bool {
        self.0
            .iter()
            .any(|word| word.to_str().is_some_and(|word| word.trim_start_matches('-').starts_with("detailed-exitcode")))
    }
}

/// Returns the command's exit code.
pub(crate) async fn run(
    context: Context,
    from: &StoreLocation,
    line: &CommandLine,
    terminal: &Terminal,
) -> Result<i32, Error> {
    let intent = line.intent(&context.user().environment);
    let mut exec = Exec::open(context, from, intent).await?;
    let server = Loopback::bind().await?;
    let endpoint = server.endpoint();
    let variables = exec.prepare(&endpoint).await?;

    let program = std::env::vars_os().collect::<Environment>().program(&line.0[0]);
    let mut command = tokio::process::Command::new(program);
    let mut arguments = line.0[1..].to_vec();
    if line.bypasses_provider_cache() {
        arguments.retain(|word| word != "--provider-cache" && word != "--provider-cache=true");
        for name in PROVIDER_CACHE {
            command.env_remove(name);
        }
    }
    let not_started = |cause| Error::NotStarted { program: line.0[0].display().to_string(), cause };
    let mut running = Running::spawn(command.args(arguments).envs(variables)).map_err(not_started)?;
    // The server raises the limit on open files, which the command should not inherit.
    let serving = tokio::spawn(server.run(exec.catalog()));
    let status = tokio::select! {
        status = running.wait() => status?,
        never = async { Box::pin(exec.assist()).await; pending().await } => never,
    };
    serving.abort();
    serving.await.ok();
    if let Err(error) = exec.finish() {
        terminal.warning(&error.to_string());
    }

    let has_failed = status.code().is_some_and(|code| code != 0 && !(code == 2 && line.has_detailed_exit_code()));
    if has_failed && !running.was_signalled {
        tokio::select! {
            (items, warnings) = Box::pin(exec.explain()) => {
                for warning in &warnings {
                    terminal.warning(warning);
                }
                terminal.observe(Event::Done(&items));
            }
            _ = signal::listen() => {}
        }
    }
    drop(exec);
    Ok(child::end_like(status))
}

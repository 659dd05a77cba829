//! What tofumirror does when it is started under a client's name.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};

use logins::Environment;
use mirror::Project;
use serve::client::{Enclosing, git_variables};

use super::chain::next;
use crate::child::{self, Running};
use crate::command_line::CommandLine;
use crate::error::Error;
use crate::printable;

/// Returns the words for tofumirror to act on, unless it is a shim that becomes another program.
pub(crate) fn run_if_one(words: Vec<OsString>) -> Vec<OsString> {
    #[cfg(unix)]
    if words.first().is_some_and(|name| Path::new(name).ends_with(serve::client::CALLER)) {
        writeln!(io::stdout(), "{}", super::caller::describe(words.get(1))).ok();
        std::process::exit(0);
    }
    let mut line = CommandLine(words);
    if line.0.is_empty() || !line.is_client() {
        return line.0;
    }
    let (path, environment) = (Path::new(&line.0[0]).to_owned(), std::env::vars_os().collect::<Environment>());
    line.0[0] = path.file_name().unwrap_or_default().into();
    #[cfg(unix)]
    if let Some(target) = super::wrappers::target_of(&path) {
        line.0[0] = target.into();
    }
    // A shell that completes a word passes other arguments.
    let installs = line.installs() && environment.text("COMP_LINE").is_none();
    let enclosing = Enclosing::find(&environment);
    let is_in_project = || {
        environment.text("TOFUMIRROR_SETTINGS").is_some()
            || [&line.working_folder(), Path::new(".")].into_iter().any(|folder| Project::around(folder).is_some())
    };
    if installs && enclosing.is_none() && is_in_project() {
        return ["tofumirror", "exec", "--"].map(OsString::from).into_iter().chain(line.0).collect();
    }
    let settings = environment.path("TOFUMIRROR_SETTINGS");
    let code = line.check_before_plan(settings.as_deref(), &environment).and_then(|()| {
        let code = next(&line).and_then(|mut command| {
            command.args(&line.0[1..]).envs(git_variables(&environment, installs));
            become_program(command, &line, enclosing)
        });
        code.map_err(|cause| Error::NotStarted { program: line.0[0].display().to_string(), cause })
    });
    std::process::exit(code.unwrap_or_else(|error| {
        writeln!(io::stderr(), "{}", printable::message(&format!("error: {error}"))).ok();
        if let Some(hint) = error.hint() {
            writeln!(io::stderr(), "{}", printable::message(&format!("  hint: {hint}"))).ok();
        }
        error.exit_code()
    }))
}

/// Returns the exit code if this process has to stay, to tell the `exec` around it how an `init` has ended.
#[cfg(unix)]
fn become_program(mut command: Command, line: &CommandLine, enclosing: Option<Enclosing>) -> io::Result<i32> {
    let announced = enclosing.filter(|exec| exec.has_its_cli_config).and_then(|exec| {
        let init = line.init(&line.environment_for_reading(std::env::vars_os()), command.get_program().as_ref())?;
        serve::client::AnnouncedInit::new(&exec.folder, &init).ok()
    });
    let Some(announced) = announced else { return Err(std::os::unix::process::CommandExt::exec(&mut command)) };
    let announced = announced.map_err(io::Error::other)?;
    command.envs(announced.variables.clone());
    let status = wait_for(command);
    announced.finish(status.as_ref().is_ok_and(ExitStatus::success));
    status.map(child::end_like)
}

/// Windows cannot replace a process.
#[cfg(not(unix))]
fn become_program(command: Command, _: &CommandLine, _: Option<Enclosing>) -> io::Result<i32> {
    wait_for(command).map(child::end_like)
}

fn wait_for(command: Command) -> io::Result<ExitStatus> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { Running::spawn(&mut command.into())?.wait().await })
}

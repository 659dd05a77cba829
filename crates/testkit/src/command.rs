//! Runs a program in a sandbox, either to completion or in the background.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use nix::sys::signal::Signal;

use crate::Output;
use crate::process::Process;

/// A command from [`crate::Sandbox::command`], for when a test needs more than the arguments.
#[must_use]
pub struct Command(std::process::Command, Option<Audit>);

/// Is shown a command when it has ended.
pub(crate) type Audit = Arc<dyn Fn(Finished<'_>) + Send + Sync>;

pub struct Finished<'a> {
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub output: &'a Output,
    /// The same program in the same folder and environment, without arguments.
    pub again: Command,
}

impl Command {
    pub(crate) fn new(mut command: std::process::Command, audit: Option<Audit>) -> Self {
        command.stdin(Stdio::null());
        Self(command, audit)
    }

    /// Adds arguments, split at spaces. No shell is involved, so `${namespace}` needs no quotes.
    pub fn args(mut self, line: &str) -> Self {
        self.0.args(line.split_whitespace());
        self
    }

    /// Adds one argument as it is.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    /// Runs in another folder, given relative to the sandbox's.
    pub fn within(mut self, folder: impl AsRef<Path>) -> Self {
        let folder = self.0.get_current_dir().unwrap().join(folder);
        self.0.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.0.stdin(file);
        self
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    pub fn spawn(mut self) -> Background {
        let program = Path::new(self.0.get_program()).file_name();
        let words: Vec<_> = program.into_iter().chain(self.0.get_args()).map(OsStr::to_string_lossy).collect();
        Background { line: words.join(" "), process: Process::spawn(&mut self.0), command: self }
    }

    fn audit(self, output: &Output) {
        let Self(command, Some(audit)) = self else { return };
        let (mut again, folder) =
            (std::process::Command::new(command.get_program()), command.get_current_dir().unwrap());
        again.current_dir(folder).env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let arguments = command.get_args().map(|it| it.to_string_lossy().into_owned()).collect();
        audit(Finished { arguments, folder: folder.to_owned(), output, again: Self::new(again, None) });
    }
}

/// A running command. Dropping it kills it.
#[must_use]
pub struct Background {
    line: String,
    process: Process,
    command: Command,
}

impl Background {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Waits for a line with `marker` on either stream and gives the rest of it, such as a server's address.
    #[track_caller]
    pub fn wait_for(&mut self, marker: &str) -> String {
        self.process.wait_for(marker)
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let code = self.process.wait().code();
        let output = Output { command: self.line, code, stdout: self.process.stdout(), stderr: self.process.stderr() };
        self.command.audit(&output);
        output
    }

    /// Ctrl-C.
    pub fn interrupt(self) -> Output {
        self.end(Signal::SIGINT)
    }

    /// What a service manager sends.
    pub fn terminate(self) -> Output {
        self.end(Signal::SIGTERM)
    }

    /// `kill -9`.
    pub fn kill(self) -> Output {
        self.end(Signal::SIGKILL)
    }

    fn end(self, signal: Signal) -> Output {
        self.process.signal(signal);
        self.wait()
    }
}

//! The console sends Ctrl-C to all of its processes, so `exec` only has to outlive it.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use tokio::signal::windows::{CtrlC, ctrl_c};

pub(crate) struct Running {
    child: Child,
    interrupts: CtrlC,
    pub(crate) was_signalled: bool,
}

impl Running {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { interrupts: ctrl_c()?, child: command.spawn()?, was_signalled: false })
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                status = self.child.wait() => return status,
                _ = self.interrupts.recv() => self.was_signalled = true,
            }
        }
    }
}

/// The exit code for a command that ended with `status`.
pub(crate) fn end_like(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

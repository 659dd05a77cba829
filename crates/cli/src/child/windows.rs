//! The console sends Ctrl-C, Ctrl-Break and its own closing to all of its processes, so `exec` only has to outlive them.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

pub(crate) struct Running {
    child: Child,
    interrupts: CtrlC,
    breaks: CtrlBreak,
    closing: CtrlClose,
    pub(crate) was_signalled: bool,
}

impl Running {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        let (interrupts, breaks, closing) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
        Ok(Self { interrupts, breaks, closing, child: command.spawn()?, was_signalled: false })
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                status = self.child.wait() => return status,
                _ = self.interrupts.recv() => self.was_signalled = true,
                _ = self.breaks.recv() => self.was_signalled = true,
                _ = self.closing.recv() => self.was_signalled = true,
            }
        }
    }
}

/// The exit code for a command that ended with `status`.
pub(crate) fn end_like(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

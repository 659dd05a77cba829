//! Tells the wrapper for git whether the program above it installs modules.
//!
//! A shim says that in a variable, but a program that is started by its path passes no shim.

use std::ffi::OsString;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::command_line::CommandLine;

/// The answer to print. It is empty unless the nearest client below the process `exec` is tofu or Terraform.
pub(super) fn describe(exec: Option<&OsString>) -> &'static str {
    let exec = exec.and_then(|number| number.to_str()?.parse().ok());
    let client = ancestors(exec).find(|line| !line.0.is_empty() && line.is_client());
    match client.filter(|line| line.program().is_some()) {
        Some(line) if line.installs() => "installs",
        Some(_) => "provisions",
        None => "",
    }
}

/// The command lines of this process and of those above it, up to the process `end`.
fn ancestors(end: Option<Pid>) -> impl Iterator<Item = CommandLine> {
    let (mut system, mut next) = (System::new().ok(), sysinfo::get_current_pid().ok());
    std::iter::from_fn(move || {
        let (system, number) = (system.as_mut()?, next.filter(|number| Some(*number) != end)?);
        let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[number]), false, details);
        let process = system.process(number)?;
        next = process.parent();
        Some(CommandLine(process.cmd().to_vec()))
    })
}

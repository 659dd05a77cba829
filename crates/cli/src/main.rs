//! The `tofumirror` command: parses the arguments, runs one command and prints its report.

mod access_log;
mod arguments;
mod causes;
mod child;
mod command_line;
mod commands;
mod error;
mod exec;
mod flags;
mod hint;
mod init;
mod json;
mod newer;
mod overview;
mod printable;
mod progress;
mod queued;
#[cfg(test)]
mod reference;
mod shim;
mod signal;
mod stores;
mod summary;
mod table;
mod terminal;
mod user_folders;
mod ways;

use std::sync::Arc;

use crate::arguments::{Arguments, Command};
use crate::terminal::Terminal;

/// Each thread costs memory, and this many are enough for the disk reads of hundreds of transfers.
const BLOCKING_THREADS: usize = 32;

/// What the main thread has on Linux and macOS. The parsers' limits on nesting are not tested with Windows's 1 MiB.
const STACK_SIZE: usize = 8 << 20;

fn main() {
    if cfg!(windows) {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(start);
        if let Ok(Err(panic)) = thread.map(std::thread::JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
    }
    start();
}

fn start() -> ! {
    let arguments = Arguments::read(&shim::run_if_one(std::env::args_os().collect()));
    let terminal = Terminal::install(&arguments);
    oci::TemporaryFolder::remove_abandoned(&std::env::temp_dir());
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(BLOCKING_THREADS).build();
    let code = match &runtime {
        Ok(runtime) => runtime.block_on(run(arguments, &terminal)),
        Err(error) => {
            terminal.error(&format!("cannot start: {error}"), None);
            1
        }
    };
    oci::TemporaryFolder::remove_before_exit();
    // Exit without waiting for threads that are still hashing files for an interrupted run.
    std::process::exit(code);
}

async fn run(arguments: Arguments, terminal: &Arc<Terminal>) -> i32 {
    // On a signal, `serve` finishes its downloads and `exec` waits for its command. Anything else is safe to drop at any point.
    let announcer = terminal.clone();
    let interrupted = (!matches!(arguments.command, Command::Serve { .. } | Command::Exec { .. })).then(|| {
        signal::listen_or_exit(move || {
            announcer.clear();
            announcer.error("interrupted; no tag is broken, and running the command again continues the work", None);
        })
    });
    let outcome = tokio::select! {
        Some(code) = async { interrupted?.await.ok() } => return code,
        outcome = Box::pin(commands::run(arguments, terminal)) => outcome,
    };
    terminal.clear();
    match outcome {
        Ok(code) => code,
        Err(error) => {
            terminal.error(&error.to_string(), error.hint());
            error.exit_code()
        }
    }
}

//! Times a command and finds its peak memory.
//!
//! The system reports one peak for all of a process's children, so each command gets a parent of its own: this
//! program again, started with [`FLAG`].

use std::fmt;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::process::{Command, ExitCode};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use serde_json::json;
use tofumirror_testkit::Sandbox;

pub(crate) const FLAG: &str = "--measure";

pub(crate) struct Cost {
    pub(crate) seconds: f64,
    /// The resident size of the largest single process.
    pub(crate) peak_mib: u64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s, {} MiB", self.seconds, self.peak_mib)
    }
}

/// A machine that has `./tofumirror`.
pub(crate) fn sandbox(origin: SocketAddr) -> Sandbox {
    let sandbox = Sandbox::for_tools(origin);
    // Cargo puts the examples in a folder beside the binaries.
    let tofumirror = std::env::current_exe().unwrap().parent().unwrap().with_file_name("tofumirror");
    symlink(tofumirror, sandbox.path("tofumirror")).unwrap();
    sandbox
}

pub(crate) fn measure(sandbox: &Sandbox, script: &str) -> Cost {
    let parent = std::env::current_exe().unwrap();
    let cost = sandbox.command(parent.to_str().unwrap()).arg(FLAG).args("sh -c").arg(script).run().success().json();
    Cost { seconds: cost["seconds"].as_f64().unwrap(), peak_mib: cost["peak_mib"].as_u64().unwrap() }
}

/// Runs the command, and keeps standard output for its cost.
pub(crate) fn as_parent(program: &str, arguments: &[&str]) -> ExitCode {
    let start = Instant::now();
    let status = Command::new(program).args(arguments).stdout(std::io::stderr()).status().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    let units_per_mib = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    let peak_mib = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / units_per_mib;
    println!("{}", json!({ "seconds": seconds, "peak_mib": peak_mib }));
    if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

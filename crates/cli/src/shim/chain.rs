//! Finds the program that a client's name stands for, behind the shims.
//!
//! That may be another tool's wrapper, which looks the name up again and so finds a shim. A variable therefore lists
//! the programs that have been started for this very command, and those are passed over.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use logins::Environment;

use super::file::{is_shim, on_path};
use crate::command_line::CommandLine;

/// A list like `PATH`: how deeply clients are nested, a hash of the innermost command, and the programs started for it.
const VARIABLE: &str = "TOFUMIRROR_SHIM_CHAIN";
/// A wrapper that changes the command each time is not recognised, and must not fill the machine with processes.
const MAX_DEPTH: usize = 32;

/// The program to start for `line`, without its arguments.
pub(crate) fn next(line: &CommandLine) -> io::Result<Command> {
    let environment: Environment = std::env::vars_os().collect();
    let name = line.0[0].to_string_lossy();
    if !line.is_client() || Path::new(&*name).components().count() > 1 {
        return Ok(Command::new(environment.program(&line.0[0])));
    }
    let mut hasher = DefaultHasher::new();
    (std::env::current_dir().ok(), &line.0).hash(&mut hasher);
    let hash = PathBuf::from(format!("{:x}", hasher.finish()));

    let earlier: Vec<_> = environment.path(VARIABLE).iter().flat_map(std::env::split_paths).collect();
    let depth = earlier.first().and_then(|depth| depth.to_str()?.parse().ok()).unwrap_or(0_usize);
    let started = if earlier.get(1) == Some(&hash) { &earlier[2..] } else { &[] };
    if depth >= MAX_DEPTH {
        return Err(io::Error::other(format!(
            "it has been started {MAX_DEPTH} times within itself; a wrapper on `PATH` may be calling itself"
        )));
    }
    let program = on_path(&environment, &name).find(|file| !is_shim(file) && !started.contains(file));
    let program = program
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is not installed in any folder on `PATH`"))?;
    let chain =
        [(depth + 1).to_string().into(), hash].into_iter().chain(started.iter().cloned()).chain([program.clone()]);
    let mut command = Command::new(program);
    command.env(VARIABLE, std::env::join_paths(chain).map_err(io::Error::other)?);
    Ok(command)
}

//! Finds the program that a client's name stands for, behind the shims.
//!
//! That may be another tool's wrapper, which looks the name up again and so finds a shim. A variable therefore lists
//! the programs that have been started for this very command, and those are passed over.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use logins::Environment;

use super::file::{is_shim, on_path};
use crate::command_line::CommandLine;

/// A list like `PATH`: how deeply clients are nested, the hashes of the innermost command's words, and the programs started for it.
const VARIABLE: &str = "TOFUMIRROR_SHIM_CHAIN";
/// A wrapper that replaces words each time, or has no program behind it, must not fill the machine with processes.
const MAX_DEPTH: usize = 32;

/// The program to start for `line`, without its arguments.
pub(crate) fn next(line: &CommandLine) -> io::Result<Command> {
    let environment: Environment = std::env::vars_os().collect();
    let name = line.0[0].to_string_lossy();
    if !line.is_client() || Path::new(&*name).components().count() > 1 {
        return Ok(Command::new(environment.program(&line.0[0])));
    }
    // The words are hashed, since they may be secrets.
    let place = hash(&(&name, std::env::current_dir().ok(), line.working_folder()));
    let words: Vec<_> = [place].into_iter().chain(line.0[1..].iter().map(hash)).collect();

    let earlier: Vec<_> = environment.path(VARIABLE).iter().flat_map(std::env::split_paths).collect();
    let depth = earlier.first().and_then(|depth| depth.to_str()?.parse().ok()).unwrap_or(0_usize);
    // A wrapper may have added arguments.
    let mut rest = words.iter();
    let is_same =
        earlier.get(1).and_then(|it| it.to_str()).is_some_and(|it| it.split(' ').all(|word| rest.any(|it| it == word)));
    let started = if is_same { &earlier[2..] } else { &[] };
    if depth >= MAX_DEPTH {
        return Err(io::Error::other(format!(
            "it has been started {MAX_DEPTH} times within itself; a wrapper on `PATH` may be calling itself"
        )));
    }
    let program = on_path(&environment, &name).find(|file| !is_shim(file) && !started.contains(file));
    // The last one may be the real program, whose provisioner runs the same command for another workspace.
    let program = program.or_else(|| started.last().cloned());
    let program = program
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is not installed in any folder on `PATH`"))?;
    let chain = [(depth + 1).to_string(), words.join(" ")]
        .map(PathBuf::from)
        .into_iter()
        .chain(started.iter().cloned())
        .chain([program.clone()]);
    let mut command = Command::new(program);
    command.env(VARIABLE, std::env::join_paths(chain).map_err(io::Error::other)?);
    Ok(command)
}

fn hash(value: &impl Hash) -> String {
    format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}

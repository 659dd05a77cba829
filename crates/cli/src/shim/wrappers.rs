//! The shims that an `exec` puts first on its command's `PATH`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use logins::Environment;
use serve::client::CALLER;

use super::file::{self, client_names, is_shim, on_path};
use crate::command_line::{CLIENTS, CommandLine, TF_PATH, TF_PATH_FLAG, is_client};

/// Has the shim for a program that Terragrunt is given by its path.
const BY_PATH: &str = "by-path";
/// Beside that shim, a link to the program.
const TARGET: &str = "target";

/// Fills `folder`. Returns the variables to add to the command's environment, and may change its `arguments`.
pub(crate) fn wrap(
    folder: &Path,
    line: &CommandLine,
    arguments: &mut [OsString],
) -> io::Result<Vec<(String, OsString)>> {
    // A system may not tell a program where it is. Each `init` then downloads its providers itself.
    let Ok(own) = std::env::current_exe() else { return Ok(Vec::new()) };
    let environment: Environment = std::env::vars_os().collect();
    // A script may ask whether a program is there. Listing all of `PATH` takes time, and tofu hardly starts another.
    let names = match line.program() {
        Some(_) => {
            CLIENTS.into_iter().filter(|name| on_path(&environment, name).next().is_some()).map(String::from).collect()
        }
        None => client_names(&environment),
    };
    names.iter().map(String::as_str).chain([CALLER]).try_for_each(|name| file::create(&own, &folder.join(name)))?;

    let named = line.value_of(TF_PATH_FLAG).or_else(|| environment.text(TF_PATH));
    let named = named
        .filter(|path| is_client(path))
        .map(Path::new)
        .filter(|path| path.is_absolute() && path.is_file() && !is_shim(path));
    let Some((program, name)) = named.and_then(|path| Some((path, path.file_name()?))) else { return Ok(Vec::new()) };
    let shim = folder.join(BY_PATH).join(name);
    fs_err::create_dir(folder.join(BY_PATH))?;
    file::create(&own, &shim)?;
    fs_err::os::unix::fs::symlink(program, shim.with_file_name(TARGET))?;
    let (mut previous, joined) = (OsString::new(), |path: &Path| format!("{TF_PATH_FLAG}={}", path.display()));
    for word in arguments {
        if previous == TF_PATH_FLAG && word == program {
            *word = shim.clone().into();
        } else if *word == *joined(program) {
            *word = joined(&shim).into();
        }
        previous.clone_from(word);
    }
    let is_in_variable = environment.path(TF_PATH).is_some_and(|path| path == program);
    Ok(is_in_variable.then(|| (TF_PATH.to_owned(), shim.into())).into_iter().collect())
}

/// The program behind the shim at `path`, if that is one for Terragrunt.
pub(super) fn target_of(path: &Path) -> Option<PathBuf> {
    path.parent().filter(|folder| folder.ends_with(BY_PATH))?.join(TARGET).read_link().ok()
}

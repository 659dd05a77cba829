//! `shim install` and `shim uninstall`, and what `doctor` says of the shims.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use logins::Environment;

use super::file::{self, client_names, clients_in, is_shim, on_path, path_folders};
use crate::command_line::CLIENTS;
use crate::error::Error;
use crate::user_folders;

/// The files that were made or removed, and what to tell the user.
type Done = (Vec<PathBuf>, String);

pub(crate) fn install(folder: Option<PathBuf>, further_names: Vec<String>) -> Result<Done, Error> {
    let environment: Environment = std::env::vars_os().collect();
    let folder =
        std::path::absolute(folder.or_else(user_folders::shims).ok_or(Error::NoShimFolder)?).map_err(on_disk)?;
    let names: BTreeSet<_> =
        CLIENTS.map(String::from).into_iter().chain(client_names(&environment)).chain(further_names).collect();
    let files: Vec<_> =
        names.iter().map(|name| folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))).collect();
    let existing = || files.iter().filter(|file| file.symlink_metadata().is_ok());
    if let Some(other) = existing().find(|file| !is_shim(file)) {
        return Err(Error::NotAShim(other.clone()));
    }
    let own = std::env::current_exe().map_err(on_disk)?;
    // A package manager keeps its link on `PATH` when it moves the program for a new version.
    let is_own = |file: &PathBuf| file.is_absolute() && same_file::is_same_file(file, &own).unwrap_or(false);
    let program = on_path(&environment, "tofumirror").find(is_own).unwrap_or_else(|| own.clone());
    fs_err::create_dir_all(&folder).map_err(on_disk)?;
    existing().try_for_each(|file| file::remove(file)).map_err(on_disk)?;
    files.iter().try_for_each(|file| file::create(&program, file)).map_err(on_disk)?;

    let next_step = if names.iter().all(|name| is_in_effect(&environment, name)) {
        "They are in effect. In a shell that is already open, run `hash -r`.".to_owned()
    } else {
        format!(
            "Put them first on `PATH`, after any line for tenv, mise or asdf in your shell's profile:\n\n  {}",
            path_line(&environment, &folder)
        )
    };
    Ok((files, format!("Created shims in `{}`: {}\n{next_step}\n", folder.display(), Vec::from_iter(names).join(", "))))
}

pub(crate) fn uninstall(folder: Option<PathBuf>) -> Result<Done, Error> {
    let all = || user_folders::shims().into_iter().chain(path_folders(&std::env::vars_os().collect())).collect();
    let mut removed = Vec::new();
    for folder in folder.map_or_else(all, |folder| vec![folder]) {
        let shims: BTreeSet<_> = clients_in(&folder).filter(|file| is_shim(file)).collect();
        shims.iter().try_for_each(|file| file::remove(file)).map_err(on_disk)?;
        removed.extend(shims);
    }
    let lines: Vec<_> = removed.iter().map(|file| format!("Removed `{}`\n", file.display())).collect();
    let ending =
        if removed.is_empty() { "No shims were found.\n" } else { "In a shell that is already open, run `hash -r`.\n" };
    Ok((removed, lines.concat() + ending))
}

/// One line that says whether the clients' names lead to shims.
pub(crate) fn status() -> String {
    let environment = &std::env::vars_os().collect();
    let Some(name) = CLIENTS.into_iter().find(|name| !is_in_effect(environment, name)) else {
        return "shims: in effect for `tofu`, `terraform` and `terragrunt`".to_owned();
    };
    let in_default_folder = || clients_in(&user_folders::shims()?).find(|file| is_shim(file));
    let unused = on_path(environment, name).find(|file| is_shim(file)).or_else(in_default_folder);
    let reason = match (unused.as_deref().and_then(Path::parent), on_path(environment, name).next()) {
        (None, _) => "run `tofumirror shim install`".to_owned(),
        (Some(folder), first) => {
            let first = first.map(|file| format!("`{}` is found first, so ", file.display())).unwrap_or_default();
            format!("{first}put `{}` at the start of `PATH`", folder.display())
        }
    };
    format!("shims: not in effect, so plain `{name} init` does not use the mirror; {reason}")
}

fn is_in_effect(environment: &Environment, name: &str) -> bool {
    on_path(environment, name).next().is_some_and(|file| is_shim(&file))
}

/// The command that puts `folder` first on `PATH`, in the user's shell.
fn path_line(environment: &Environment, folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    if cfg!(windows) {
        format!("$env:Path = '{};' + $env:Path", folder.replace('\'', "''"))
    } else if environment.path("SHELL").is_some_and(|shell| shell.ends_with("fish")) {
        format!("fish_add_path --move --path '{}'", folder.replace('\\', r"\\").replace('\'', r"\'"))
    } else {
        format!(r#"export PATH='{}':"$PATH""#, folder.replace('\'', r"'\''"))
    }
}

fn on_disk(error: std::io::Error) -> Error {
    mirror::Error::from(error).into()
}

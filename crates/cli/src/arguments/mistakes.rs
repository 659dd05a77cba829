//! The command lines that people type, and that clap alone would refuse without help or misread.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgMatches, Command};
use model::StoreLocation;

use crate::{command_line, printable};

/// The flags whose value is optional, and so must follow a `=`.
const SWITCHES: [&str; 3] = ["--modules", "--require-platforms", "--require-signatures"];

/// tofu's own, which `exec` must not look for on `PATH`. There, `init` is the system's.
const SUBCOMMANDS: [&str; 7] = ["init", "plan", "apply", "destroy", "validate", "get", "providers"];

/// Puts the `--` before the command of an `exec` that has no SET.
pub(super) fn with_separator(program: &Command, mut words: Vec<OsString>) -> Result<Vec<OsString>, clap::Error> {
    let exec = program.find_subcommand("exec").expect("it is a command");
    let flags: Vec<_> = program.get_arguments().chain(exec.get_arguments()).collect();
    let positions = operands(&flags, &words);
    let [name, first, ..] = positions[..] else { return Ok(words) };
    if words[name] != "exec" {
        return Ok(words);
    }
    // The command may have a `--` of its own, and a folder may be named `terraform`.
    let path = Path::new(&words[first]);
    let may_be_set = |position: &usize| Path::new(&words[*position]).exists();
    let is_ours = |word: &OsString| {
        word.to_str().and_then(long_name).is_none_or(|name| flags.iter().any(|it| it.get_long() == Some(name)))
    };
    let may_be_sets = || {
        positions[1..].iter().all(may_be_set)
            && !is_executable(path)
            && words[first..].iter().take_while(|word| *word != "--").all(is_ours)
    };
    if words.iter().any(|word| word == "--") && (may_be_sets() || !is_program(path)) {
        return Ok(words);
    }
    if let Some(name) = SUBCOMMANDS.iter().find(|name| words[first] == **name) {
        return Err(mistake(&format!("name the program to run, as in `tofumirror exec tofu {name}`")));
    }
    words.insert(first, "--".into());
    Ok(words)
}

fn long_name(word: &str) -> Option<&str> {
    word.strip_prefix("--")?.split('=').next()
}

fn mistake(message: &str) -> clap::Error {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{message}\n"))
}

/// The positions of the words before any `--` that are neither flags nor their values.
fn operands(flags: &[&Arg], words: &[OsString]) -> Vec<usize> {
    let takes_next = |word: &str| {
        let flag = flags.iter().find(|flag| flag.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long)));
        flag.is_some_and(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set())
    };
    let (mut rest, mut found) = (words.iter().enumerate().skip(1).take_while(|(_, word)| *word != "--"), Vec::new());
    while let Some((position, word)) = rest.next() {
        match word.to_string_lossy() {
            word if takes_next(&word) => drop(rest.next()),
            word if word.starts_with('-') => {}
            _ => found.push(position),
        }
    }
    found
}

fn is_program(name: &Path) -> bool {
    let folders = std::env::var_os("PATH").filter(|_| name.components().count() == 1).unwrap_or_default();
    let file = name.with_added_extension(std::env::consts::EXE_EXTENSION);
    is_executable(name)
        || (!name.exists() && name.to_str().is_some_and(is_client))
        || std::env::split_paths(&folders).any(|folder| folder.join(&file).is_file())
}

fn is_client(name: &str) -> bool {
    !name.contains(['/', '\\']) && command_line::is_client(name)
}

/// A file that is no set. Its mode alone does not tell, since on some file systems every file has that bit.
fn is_executable(path: &Path) -> bool {
    let is_set = |name: &str| estate::is_configuration_file(name) || name.contains(".hcl");
    #[cfg(unix)]
    if path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o111 == 0) {
        return false;
    }
    path.is_file() && !path.file_name().is_some_and(|name| is_set(&name.to_string_lossy()))
}

/// Refuses `--modules all`, whose second word would be taken for a SET, and `-upgrade`, which is how tofu spells its flags.
pub(super) fn check_flags(program: &Command, words: &[OsString]) -> Result<(), clap::Error> {
    let own: Vec<_> = words.iter().take_while(|word| *word != "--").filter_map(|word| word.to_str()).collect();
    let is_value = |word: &str| ["all", "true", "false"].contains(&&*word.to_lowercase()) && !Path::new(word).exists();
    if let Some([flag, value]) = own.array_windows().find(|[flag, value]| SWITCHES.contains(flag) && is_value(value)) {
        return Err(mistake(&format!("the value of `{flag}` must follow a `=`, as in `{flag}={value}`")));
    }
    let command = own.iter().find_map(|word| program.find_subcommand(word));
    let mut names =
        program.get_arguments().chain(command.into_iter().flat_map(Command::get_arguments)).filter_map(Arg::get_long);
    let is_written =
        |name: &&str| own.iter().any(|word| word.strip_prefix('-').and_then(|it| it.split('=').next()) == Some(*name));
    names.find(is_written).map_or(Ok(()), |name| Err(mistake(&format!("write `--{name}`, with two hyphens"))))
}

/// Refuses a store in place of a SET.
pub(super) fn check_sets(matches: &ArgMatches) -> Result<(), clap::Error> {
    let Some((command, own)) = matches.subcommand().filter(|(name, _)| *name != "exec") else { return Ok(()) };
    for set in ["sets", "consumers"].into_iter().filter_map(|id| own.try_get_raw(id).ok()?).flatten().map(Path::new) {
        let is_registry = set.iter().count() > 1
            && !set.exists()
            && matches!(set.to_string_lossy().parse(), Ok(StoreLocation::Registry(_)));
        if is_registry || (set.is_file() && set.extension().is_some_and(|it| it == "tar")) {
            let flag = if is_registry && ["publish", "doctor"].contains(&command) { "--to" } else { "--from" };
            let set = printable::line(&set.to_string_lossy());
            return Err(mistake(&format!(
                "`{set}` is not a configuration file or folder; if it is a store, pass it with `{flag}`"
            )));
        }
    }
    Ok(())
}

/// Says how this command names its store, if it was given another command's flag for that.
pub(super) fn with_tip(mut error: clap::Error, program: &Command, words: &[OsString]) -> clap::Error {
    if let Some(ContextValue::String(name)) = error.get(ContextKind::InvalidSubcommand)
        && is_client(name)
    {
        return mistake(&format!("to run `{name}` with the mirror, write `tofumirror exec {name}`"));
    }
    let command = words.iter().find_map(|word| program.find_subcommand(word));
    let (Some(command), Some(ContextValue::String(flag))) = (command, error.get(ContextKind::InvalidArg)) else {
        return error;
    };
    let tip = match (command.get_name(), flag.as_str()) {
        _ if error.kind() != ErrorKind::UnknownArgument => return error,
        ("init" | "serve", "--to" | "--from") => "takes the store as an argument, without a flag",
        ("export", "--to") => "writes a file, which you name with '--output'",
        ("build", "--to") => "writes a layout, which you name with '--layout'; for a registry, use 'publish'",
        ("import", "--from") => "takes the bundle as an argument, without a flag",
        ("doctor" | "release", "--from") => "names its registry with '--to'",
        ("trim" | "completions", _) => return error,
        (_, "--to") => "names its mirror with '--from'",
        _ => return error,
    };
    let tip = format!("'{}' {tip}", command.get_name());
    // clap's usage line would have the flag that it took this for a misspelling of.
    error.remove(ContextKind::Usage);
    error.remove(ContextKind::SuggestedArg);
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

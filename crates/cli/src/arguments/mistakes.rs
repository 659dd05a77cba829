//! The command lines that people type, and that clap alone would refuse without help or misread.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command};

/// The flags whose value is optional, and so must follow a `=`.
const SWITCHES: [&str; 3] = ["--modules", "--require-platforms", "--require-signatures"];

/// Puts the `--` before the command of an `exec` that has no SET.
pub(super) fn with_separator(program: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let exec = program.find_subcommand("exec").expect("it is a command");
    let flags: Vec<_> = program.get_arguments().chain(exec.get_arguments()).collect();
    let positions = operands(&flags, &words);
    let [name, first, ..] = positions[..] else { return words };
    if words[name] != "exec" {
        return words;
    }
    // The command may have a `--` of its own, and a folder may be named `terraform`.
    let may_be_set = |position: &usize| Path::new(&words[*position]).exists();
    let has_sets = words.iter().any(|word| word == "--")
        && (!is_program(Path::new(&words[first]))
            || (positions[1..].iter().all(may_be_set) && !is_executable(Path::new(&words[first]))));
    if !has_sets {
        words.insert(first, "--".into());
    }
    words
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
    is_executable(name) || std::env::split_paths(&folders).any(|folder| folder.join(&file).is_file())
}

/// A file that is no set. Its mode does not tell, since on some file systems every file has that bit.
fn is_executable(path: &Path) -> bool {
    let is_set = |name: &str| estate::is_configuration_file(name) || name.contains(".hcl");
    path.is_file() && !path.file_name().is_some_and(|name| is_set(&name.to_string_lossy()))
}

/// Refuses `--modules all`, whose second word would be taken for a SET.
pub(super) fn check_values(words: &[OsString]) -> Result<(), clap::Error> {
    let own: Vec<_> = words.iter().take_while(|word| *word != "--").filter_map(|word| word.to_str()).collect();
    let is_value = |word: &str| ["all", "true", "false"].contains(&&*word.to_lowercase()) && !Path::new(word).exists();
    match own.array_windows().find(|[flag, value]| SWITCHES.contains(flag) && is_value(value)) {
        Some([flag, value]) => {
            let message = format!("the value of `{flag}` must follow a `=`, as in `{flag}={value}`\n");
            Err(clap::Error::raw(ErrorKind::NoEquals, message))
        }
        None => Ok(()),
    }
}

/// Says how this command names its store, if it was given another command's flag for that.
pub(super) fn with_tip(mut error: clap::Error, program: &Command, words: &[OsString]) -> clap::Error {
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

//! Tests the examples in the help, and keeps `docs/cli.md` in sync with the help. `make docs` regenerates that file.

use std::fmt::Write;

use clap::{Arg, Command};

use crate::arguments::Arguments;

const HEAD: &str = "# CLI reference

<!-- Generated from the program's own help by `make docs`. -->

A flag overrides its environment variable, and both override [the settings file](settings.md#settings). An empty variable is
treated as unset. Flags that take no value are off by default. In a SIZE, `MB` is 10^6 bytes and `MiB` is 2^20 bytes.
See [Output](output.md) for exit codes and the JSON format.
";

fn program() -> Command {
    Arguments::documented()
}

/// `command` and every visible command below it, except clap's own `help`.
fn commands(command: &Command) -> Vec<&Command> {
    let visible = command.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help");
    [command].into_iter().chain(visible.flat_map(commands)).collect()
}

fn after_help(command: &Command) -> String {
    command.get_after_help().map(ToString::to_string).unwrap_or_default()
}

/// Ends each paragraph with a full stop, and turns a closing `[default: …]` into a sentence of its own.
fn sentences(help: &str, separator: &str) -> String {
    let paragraph =
        |text: &str| format!("{}.", text.replace(" [default: ", ". Default: ").trim_end_matches(['.', ']']));
    help.split("\n\n").map(paragraph).collect::<Vec<_>>().join(separator)
}

fn row(argument: &Arg) -> String {
    let value = argument.get_value_names().map(|names| names[0].to_string()).unwrap_or_default();
    let short = argument.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let name = match argument.get_long() {
        Some(long) if argument.is_require_equals_set() => format!("--{long}[=false]"),
        Some(long) if argument.get_action().takes_values() => format!("--{long} {value}"),
        Some(long) => format!("--{long}"),
        None => value,
    };
    let help = argument.get_long_help().or(argument.get_help()).map(ToString::to_string).unwrap_or_default();
    let mut help = sentences(&help, " ");
    if argument.get_action().takes_values() && !argument.is_hide_possible_values_set() {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        if !choices.is_empty() {
            write!(help, " Possible values: {}.", choices.join(", ")).unwrap();
        }
        if let Some(default) = argument.get_default_values().first() {
            write!(help, " Default: `{}`.", default.display()).unwrap();
        }
    }
    let variable = argument.get_env().map(|name| format!("`{}`", name.display())).unwrap_or_default();
    format!("| {short}`{name}` | {help} | {variable} |\n")
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String =
        arguments.filter(|argument| !["help", "version"].contains(&argument.get_id().as_str())).map(row).collect();
    format!("| Argument | Description | Environment variable |\n|---|---|---|\n{rows}")
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap().trim_start_matches("tofumirror ")
}

fn section(command: &Command) -> String {
    let about = sentences(&command.get_long_about().or(command.get_about()).unwrap().to_string(), "\n\n");
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let examples = after_help(command).replace("\n  ", "\n").replace("Examples:\n", "Examples:\n\n```sh\n");
    let arguments =
        table(command.get_arguments().filter(|argument| !argument.is_global_set() && !argument.is_hide_set()));
    format!("\n## {}\n\n{about}\n\n```text\n{usage}\n```\n\n{examples}\n```\n\n{arguments}", name(command))
}

fn reference() -> String {
    let program = program();
    let mut commands = commands(&program);
    commands.retain(|command| !command.has_subcommands());
    let mut text = format!("{HEAD}\n## Overview\n\n```text\n{}\n```\n\n", after_help(&program));
    text.push_str("| Command | Description |\n|---|---|\n");
    for command in &commands {
        let (name, about) = (name(command), command.get_about().unwrap());
        writeln!(text, "| [`{name}`](#{}) | {about} |", name.replace(' ', "-")).unwrap();
    }
    write!(text, "\n## Global options\n\n{}", table(program.get_arguments())).unwrap();
    text.extend(commands.into_iter().map(section));
    text
}

/// The words that a shell would pass for each example. No example has a space inside quotes.
fn examples(command: &Command) -> Vec<Vec<String>> {
    let text = after_help(command).replace("\\\n", "").replace("\"$SHA256\"", &"0".repeat(64));
    let words = |line: &str| {
        let before_redirection = line.split_whitespace().take_while(|word| !word.starts_with('>'));
        before_redirection.map(|word| word.trim_matches('\'').to_owned()).collect()
    };
    text.lines().filter(|line| line.trim_start().starts_with("tofumirror ")).map(words).collect()
}

#[test]
fn every_command_has_examples_that_parse() {
    let program = program();
    for command in commands(&program) {
        let (name, examples) = (command.get_bin_name().unwrap_or("tofumirror"), examples(command));
        assert!(!examples.is_empty(), "`{name}` has no example");
        for words in examples {
            let example = words.join(" ");
            assert!(
                format!("{example} ").starts_with(&format!("{name} ")),
                "`{example}` is not an example of `{name}`"
            );
            if let Err(error) = Arguments::parse_words(words.into_iter().map(Into::into).collect()) {
                panic!("`{example}` does not parse: {error}");
            }
        }
    }
}

#[test]
fn cli_reference_is_current() {
    // A link to `docs/cli.md`, so that the crate's package has the file too.
    let (text, file) = (reference(), concat!(env!("CARGO_MANIFEST_DIR"), "/cli.md"));
    if std::env::var_os("REWRITE_CLI_REFERENCE").is_some() {
        std::fs::write(file, &text).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == text, "docs/cli.md is out of date; run `make docs`");
}

//! How the help is laid out: the commands by job, a screen for `-h`, and no flag that a command does not use.

use std::ffi::OsString;
use std::fmt::Write;

use clap::{Arg, Command};

use super::brief::{self, JOBS};

/// Every command accepts the global flags, so that a script can pass the same to all. These have no effect on it.
fn unused_flags(command: &str) -> &'static [&'static str] {
    match command {
        "init" => &["layout", "cache_size", "settings", "jobs", "summary", "quiet"],
        "exec" => &["json", "summary"],
        "serve" => &["summary"],
        "shim" => &[
            "layout",
            "cache_size",
            "settings",
            "jobs",
            "timeout",
            "retries",
            "ca_file",
            "plain_http",
            "summary",
            "quiet",
            "verbose",
        ],
        "config" => &["layout", "cache_size", "summary", "platform", "require_platforms", "require_signatures"],
        "check" | "verify" | "sbom" | "provider" => &["cache_size"],
        "import" | "module" | "tofu" => &["layout", "cache_size"],
        "list" => &["layout", "cache_size", "require_platforms", "require_signatures"],
        "prune" => &["layout", "cache_size", "platform", "require_platforms", "require_signatures"],
        "why" => &["platform", "require_platforms", "require_signatures"],
        "outdated" => &["require_platforms"],
        "doctor" => &["layout", "cache_size", "platform"],
        "trim" => &["settings", "jobs", "timeout", "retries", "ca_file", "plain_http"],
        "completions" => &[
            "layout",
            "cache_size",
            "settings",
            "jobs",
            "timeout",
            "retries",
            "ca_file",
            "plain_http",
            "json",
            "summary",
            "quiet",
            "verbose",
        ],
        _ => &[],
    }
}

pub(super) fn without_unused_flags(mut program: Command) -> Command {
    // This gives each command its own copy of the global flags.
    program.build();
    program.mut_subcommands(|command| hide_unused(command, &[]))
}

fn hide_unused(command: Command, of_parent: &[&str]) -> Command {
    let unused = [of_parent, unused_flags(command.get_name())].concat();
    let is_unused = |flag: &Arg| unused.contains(&flag.get_id().as_str());
    let command = command.mut_args(|flag| if is_unused(&flag) { flag.hide(true) } else { flag });
    command.mut_subcommands(|command| hide_unused(command, &unused))
}

/// Prints the help that clap's `request` is for, and exits as that would.
pub(super) fn print_help(program: Command, words: &[OsString], request: &clap::Error) -> ! {
    let mut command = program;
    let is_top = !words.iter().skip(1).any(|word| word != "help" && command.find_subcommand(word).is_some());
    for word in words.iter().skip(1).filter(|word| *word != "help") {
        command = command.find_subcommand(word).cloned().unwrap_or(command);
    }
    let is_short = request.use_stderr() || words.iter().any(|word| word == "-h");
    let help = match (is_top, is_short) {
        (true, true) => by_job(
            command,
            "\n\nRun `tofumirror COMMAND -h` for a command's options, or `tofumirror --help` for the concepts.",
        )
        .render_help(),
        (true, false) => by_job(command, "{after-help}\n\nOptions:\n{options}").render_long_help(),
        (false, true) => one_screen(command).render_help(),
        (false, false) => with_unused_named(command).render_long_help(),
    };
    let mut output: Box<dyn std::io::Write> =
        if request.use_stderr() { Box::new(std::io::stderr()) } else { Box::new(std::io::stdout()) };
    // A reader such as `head` may have had enough.
    write!(output, "{help}").ok();
    std::process::exit(request.exit_code())
}

fn by_job(program: Command, ending: &str) -> Command {
    let mut list = String::new();
    for (job, commands) in JOBS {
        writeln!(list, "{job}:").ok();
        for (name, purpose) in commands {
            writeln!(list, "  {name:12} {purpose}").ok();
        }
    }
    program.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{ending}\n", list.trim_end()))
}

/// Only the flags that most users need, each on one line.
fn one_screen(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let shorten = |flag: Arg| match brief::of_flag(&name, flag.get_id().as_str()) {
        Some(text) => {
            flag.help(text).help_heading(None).hide_env(true).hide_default_value(true).hide_possible_values(true)
        }
        None => flag.hide_short_help(true),
    };
    let more = format!("Run `{} --help` for all options, and examples.", command.get_bin_name().unwrap_or_default());
    command.mut_args(shorten).after_help(more)
}

/// Scripts may pass the unused flags, so the help has one paragraph that says why that works.
fn with_unused_named(command: Command) -> Command {
    let name = |flag: &Arg| {
        let variable = flag.get_env().map(|name| format!(" ({})", name.display())).unwrap_or_default();
        Some(format!("--{}{variable}", flag.get_long()?))
    };
    let unused: Vec<_> = command.get_arguments().filter(|flag| flag.is_hide_set()).filter_map(name).collect();
    if unused.is_empty() {
        return command;
    }
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.after_help(format!("{examples}\n\nAccepted, but without effect on this command: {}", unused.join(", ")))
}

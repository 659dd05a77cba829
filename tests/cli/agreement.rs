//! A green `check` means that `init` works. So whenever an `init` through `exec` fails, `check` has to fail too.
//!
//! Asking only then proves the same, and adds no request to the runs whose requests a test counts.

use std::path::Path;

use testkit::{Finished, Output};

/// The flags of `exec` and `check` that are followed by a value.
const WITH_VALUE: [&str; 9] =
    ["--from", "--for", "--settings", "--layout", "--exclude", "--modules-to", "--timeout", "--retries", "--jobs"];

/// What `check` says of the same root modules, store, settings and environment. `None` unless an `init` has failed.
pub(crate) fn check_after_failure(run: Finished<'_>) -> Option<Output> {
    let words: Vec<_> = run.arguments.iter().map(String::as_str).collect();
    let (own, command) = words.strip_prefix(&["exec"])?.split_at(words.iter().position(|it| *it == "--")? - 1);
    let [_, program, arguments @ ..] = command else { return None };
    let is_known = ["tofu", "terraform", "terragrunt"].contains(program);
    // Only the mirror's complaint shows that a script has installed something.
    let has_complaint = run.output.stderr.lines().any(|line| line.starts_with("error: "));
    let installs = if is_known { arguments.iter().any(|it| ["init", "get"].contains(it)) } else { has_complaint };
    if !installs || run.output.code != Some(1) {
        return None;
    }

    let is_flag = |at: &usize| own[*at].starts_with('-') || (*at > 0 && WITH_VALUE.contains(&own[at - 1]));
    let (flags, sets): (Vec<_>, Vec<_>) = (0..own.len()).partition(is_flag);
    let [flags, sets] = [flags, sets].map(|places| places.into_iter().map(|at| own[at]).collect::<Vec<_>>());
    let chdir = arguments.iter().find_map(|it| it.strip_prefix("-chdir=").or(it.strip_prefix("--working-dir=")));
    let folder = chdir.or(arguments.iter().skip_while(|it| **it != "--working-dir").nth(1).copied()).unwrap_or(".");
    let roots = if is_known || sets.is_empty() { vec![folder] } else { sets.clone() };

    let mut check = run.again.arg("check").args(&[roots, flags.clone()].concat().join(" ")).arg("--modules=all");
    let beside = if sets.is_empty() { vec![folder, "."] } else { sets };
    let mut settings = beside.iter().map(|folder| Path::new(folder).join("tofumirror.hcl"));
    if let Some(file) = settings.find(|file| run.folder.join(file).is_file() && !flags.contains(&"--settings")) {
        check = check.arg("--settings").arg(file);
    }
    // A gap in another root module, or on another platform, must not count as having foretold this failure.
    if ["tofu", "terraform"].contains(program) {
        check = check.args("--exclude /*/");
        if !flags.contains(&"--for") {
            check = check.arg("--for").arg(program);
        }
    }
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    Some(check.args(&format!("--platform {}_{arch}", std::env::consts::OS.replace("macos", "darwin"))).run())
}

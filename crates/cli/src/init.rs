//! What `init` says once it has written the settings file.

use std::fmt::Write;

use mirror::commands::NewProject;
use model::Program;

use crate::{hint, printable};

/// `variables` stand for flags that this run needed, and that the settings cannot hold.
pub(crate) fn next_steps(project: &NewProject, variables: &[&str]) -> String {
    let name = |program| if program == Program::Tofu { "OpenTofu" } else { "Terraform" };
    let counts: Vec<_> =
        project.roots.iter().map(|(program, count)| format!("{count} for {}", name(*program))).collect();
    let roots = if counts.is_empty() { "none yet".to_owned() } else { counts.join(", ") };
    let (file, store) = (project.file.display(), printable::line(&project.store));
    let mut text = format!("Wrote {file}\n  mirror:       {store}\n  root modules: {roots}\n\n");
    for variable in variables {
        writeln!(text, "Set {variable} in place of its flag, since every command needs it.").ok();
    }
    let programs = project.roots.keys().copied().chain(project.roots.is_empty().then_some(Program::Tofu));
    let installs = programs
        .map(|it| (format!("exec {it} init"), format!("in a root module for {}, with no internet access", name(it))));
    text.push_str("Next, run:\n");
    let steps = [
        ("publish", "copy the providers and modules into the mirror"),
        ("lock", "write each root module's lock file"),
        ("check", "confirm that every root module can be initialised"),
    ];
    let shims = ("shim install", "once for each machine, to leave out `tofumirror exec`");
    let owned = |(command, effect): (&str, &str)| (command.to_owned(), effect.to_owned());
    for (command, effect) in steps.map(owned).into_iter().chain(installs).chain([owned(shims)]) {
        writeln!(text, "  tofumirror {command:19} # {effect}").ok();
    }
    text
}

pub(crate) fn warning(project: &NewProject) -> Option<String> {
    let error = project.refusal.as_ref()?;
    let hint = hint::for_error(error, None).map(|hint| format!("; {hint}")).unwrap_or_default();
    Some(format!("`tofumirror publish` will not work on this machine yet: {error}{hint}"))
}

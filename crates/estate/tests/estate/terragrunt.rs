//! What is unknown in a unit, and input that is too large or too deep to evaluate.

use std::path::Path;
use std::sync::Arc;

use model::{InputError, Program};
use tofumirror_estate::terragrunt::{ConfigFile, File, FromStack, Machine, Source, Texts, Unit};

/// A machine with one file, which is the unit.
struct OneFile(Arc<ConfigFile>, Texts);

impl Machine for OneFile {
    fn file(&self, _: &Path, path: &Path) -> File {
        File { shown_as: self.shown(path), text: None }
    }

    fn refusal(&self, _: &Path, _: &Path, _: bool) -> Option<String> {
        None
    }

    fn texts(&self) -> &Texts {
        &self.1
    }

    fn config(&self, path: &Path) -> Option<Result<Arc<ConfigFile>, InputError>> {
        self.exists(path).then(|| Ok(self.0.clone()))
    }

    fn exists(&self, path: &Path) -> bool {
        path == Path::new("/live/app/terragrunt.hcl")
    }

    fn shown(&self, path: &Path) -> String {
        path.display().to_string()
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }
}

pub(crate) fn unit(text: &str) -> Result<Unit, InputError> {
    let file = Arc::new(ConfigFile::parse("terragrunt.hcl", text.as_bytes())?);
    let machine = Arc::new(OneFile(file.clone(), Texts::default()));
    Unit::read(machine, Path::new("/live/app/terragrunt.hcl"), &file, FromStack::default(), Program::Tofu).0
}

/// The source, or why it is not known.
fn source(locals: &str, expression: &str) -> String {
    match unit(&format!("locals {{\n{locals}\n}}\nterraform {{\n  source = {expression}\n}}\n")) {
        Ok(Unit { source: Some((Source::Local { text, .. }, _)), .. }) => text,
        Ok(unit) => unit.doubts[0].cause.reason.clone(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_source_with_a_drive_letter_is_a_folder() {
    assert_eq!(source("", r#""C:/modules/app""#), "C:/modules/app");
    assert_eq!(source("", r#""C:\\modules\\app""#), r"C:\modules\app");
}

#[test]
fn an_unknown_value_matters_only_if_the_source_depends_on_it() {
    let locals = "command = run_cmd(\"a\")\nboth = { known = \"a\", unknown = local.command }";
    for (expression, expected) in [
        ("local.both.known", "a"),
        ("merge(local.both, { b = 1 }).known", "a"),
        ("false && local.command ? \"a\" : \"b\"", "b"),
        ("try(get_env(\"UNSET\"), local.absent, \"c\")", "c"),
        ("local.both.unknown", "`run_cmd` runs a command"),
        ("try(local.command, \"fallback\")", "`run_cmd` runs a command"),
        ("can(local.command) ? \"a\" : \"b\"", "`run_cmd` runs a command"),
        ("uuid()", "tofumirror does not evaluate this call of `uuid`"),
    ] {
        let found = source(locals, expression);
        assert!(found == expected || (expected.len() > 1 && found.starts_with(expected)), "{expression}: {found}");
    }
}

#[test]
fn cycles_and_runaway_expressions_end_with_a_reason() {
    let chain = |count: usize, next: fn(usize) -> String| {
        (0..count)
            .map(|number| format!("a{number} = {}", next(number + 1)))
            .chain([format!("a{count} = \"x\"")])
            .collect::<Vec<_>>()
            .join("\n")
    };
    let loops = "[for a in local.l : [for b in local.l : [for c in local.l : [for d in local.l : 1]]]][0][0][0][0]";
    for (locals, expression, reason) in [
        ("a0 = local.a1\na1 = local.a0".to_owned(), "local.a0", "refers to itself"),
        ("a0 = read_terragrunt_config(\"terragrunt.hcl\").locals.a0".to_owned(), "local.a0", "too deeply nested"),
        (chain(5000, |next| format!("local.a{next}")), "local.a0", "too deeply nested"),
        (chain(40, |next| format!("\"${{local.a{next}}}${{local.a{next}}}\"")), "local.a0", "too large"),
        (format!("l = {:?}", [1; 200]), loops, "too large"),
        (format!("a0 = 1{}", "+1".repeat(60_000)), "local.a0", "too long"),
        (format!("a0 = {}true", "!".repeat(60_000)), "local.a0", "too long"),
        (format!("a0 = {}1", "true?1:".repeat(15_000)), "local.a0", "too long"),
        (String::new(), "\"${1 / 0}\"", "divides by zero"),
    ] {
        let found = source(&locals, expression);
        assert!(found.contains(reason), "{locals:.80}: {found:.200}");
    }
}

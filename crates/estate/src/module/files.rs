//! Which of a folder's files make up a module, and in what order they apply.

use std::collections::HashSet;

use model::syntax::{SourceText, Syntax};
use model::{InputError, Program};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// Relative to the module's folder and `/`-separated: `main.tf`, `tests/a.tftest.hcl`.
    pub name: String,
    /// The name in messages.
    pub shown_as: String,
    pub bytes: Vec<u8>,
}

impl SourceFile {
    pub(crate) fn source(&self) -> Result<SourceText, InputError> {
        let is_json = self.name.rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case("json"));
        SourceText::new(&self.shown_as, &self.bytes, if is_json { Syntax::Json } else { Syntax::Native })
    }
}

/// In the order in which files apply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Ordinary,
    Override,
    Test,
}

/// Each suffix that both programs read, paired with the tofu-only suffix that takes precedence over it.
const CONFIGURATION_SUFFIXES: [(&str, &str); 2] = [(".tf", ".tofu"), (".tf.json", ".tofu.json")];
const TEST_SUFFIXES: [(&str, &str); 2] = [(".tftest.hcl", ".tofutest.hcl"), (".tftest.json", ".tofutest.json")];

struct FileName<'a> {
    /// With the folder, if any.
    stem: &'a str,
    tofu_suffix: &'static str,
    is_tofu_only: bool,
}

impl<'a> FileName<'a> {
    fn parse(name: &'a str, suffixes: [(&str, &'static str); 2]) -> Option<Self> {
        // Editors' backups, `x~` and `#x#`, have no known suffix.
        if name.rsplit('/').next()?.starts_with('.') {
            return None;
        }
        suffixes.into_iter().find_map(|(shared, tofu_suffix)| {
            let stem = name.strip_suffix(shared).or(name.strip_suffix(tofu_suffix))?;
            Some(Self { stem, tofu_suffix, is_tofu_only: name.ends_with(tofu_suffix) })
        })
    }
}

pub fn is_configuration_file(name: &str) -> bool {
    FileName::parse(name, CONFIGURATION_SUFFIXES).is_some()
}

pub fn is_test_file(name: &str) -> bool {
    FileName::parse(name, TEST_SUFFIXES).is_some()
}

/// Whether tofu reads this file of a root module's variables without being told to.
pub(crate) fn is_automatic_variables_file(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

pub(crate) fn is_variables_file(name: &str) -> bool {
    name.strip_suffix(".json").unwrap_or(name).ends_with(".tfvars")
}

/// `path` may start with folders.
pub(crate) fn is_override_file(path: &str) -> bool {
    path.rsplit('/').next().and_then(classify).is_some_and(|(role, _)| role == Role::Override)
}

/// Whether a name that ends in this way may be that of a configuration file.
pub(crate) fn may_end_configuration_file(ending: &str) -> bool {
    let mut suffixes = CONFIGURATION_SUFFIXES.into_iter().flat_map(<[&str; 2]>::from);
    suffixes.any(|suffix| suffix.ends_with(ending) || ending.ends_with(suffix))
}

fn classify(name: &str) -> Option<(Role, FileName<'_>)> {
    if let Some(test) = FileName::parse(name, TEST_SUFFIXES) {
        return Some((Role::Test, test));
    }
    let file = FileName::parse(name, CONFIGURATION_SUFFIXES).filter(|_| !name.contains('/'))?;
    let is_override = file.stem == "override" || file.stem.ends_with("_override");
    Some((if is_override { Role::Override } else { Role::Ordinary }, file))
}

pub(super) fn select(files: &[SourceFile], program: Program) -> Vec<(Role, &SourceFile)> {
    let names: HashSet<_> = files.iter().map(|file| file.name.as_str()).collect();
    let mut selected = Vec::new();
    for file in files {
        let Some((role, name)) = classify(&file.name) else { continue };
        let is_read = match program {
            Program::Tofu => name.is_tofu_only || !names.contains([name.stem, name.tofu_suffix].concat().as_str()),
            Program::Terraform => !name.is_tofu_only,
        };
        if is_read {
            selected.push((role, file));
        }
    }
    selected.sort_by_key(|&(role, file)| (role, &file.name));
    selected
}

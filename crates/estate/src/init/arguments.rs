//! The arguments of `init` that change what it installs, or how.

use crate::options::Assignment;

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate flag")]
pub struct Arguments {
    pub(super) assignments: Vec<Assignment>,
    pub(super) test_folder: Option<String>,
    pub upgrades: bool,
    /// `-get=false`.
    pub keeps_modules: bool,
    pub has_readonly_lock: bool,
    /// Whether providers come only from the folders of `-plugin-dir`.
    pub has_plugin_folder: bool,
}

impl Arguments {
    /// tofu puts those for one command first.
    pub fn in_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let texts = ["TF_CLI_ARGS_init", "TF_CLI_ARGS"].into_iter().filter_map(variable);
        Self::parse(texts.filter_map(|text| shlex::split(&text)).flatten().collect())
    }

    pub(super) fn parse(words: Vec<String>) -> Self {
        let (mut arguments, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
            let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.map(str::to_owned).or_else(|| words.next());
            let is_on = attached.is_none_or(|value| value.starts_with(['1', 't', 'T']));
            match name {
                "var" => arguments.assignments.extend(value().as_deref().and_then(Assignment::parse)),
                "var-file" => arguments.assignments.extend(value().map(|path| Assignment::File(path.into()))),
                "test-directory" => arguments.test_folder = value(),
                "upgrade" => arguments.upgrades = is_on,
                "get" => arguments.keeps_modules = !is_on,
                "lockfile" => arguments.has_readonly_lock = value().is_some_and(|mode| mode == "readonly"),
                "plugin-dir" => arguments.has_plugin_folder = true,
                _ => {}
            }
        }
        arguments
    }
}

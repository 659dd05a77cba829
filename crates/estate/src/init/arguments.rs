//! The arguments of `init` that change what it installs.

use crate::options::Assignment;

#[derive(Default)]
pub(super) struct Arguments {
    pub(super) assignments: Vec<Assignment>,
    pub(super) test_folder: Option<String>,
}

impl Arguments {
    /// tofu puts those for one command first.
    pub(super) fn in_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let texts = ["TF_CLI_ARGS_init", "TF_CLI_ARGS"].into_iter().filter_map(variable);
        Self::parse(texts.filter_map(|text| shlex::split(&text)).flatten().collect())
    }

    pub(super) fn parse(words: Vec<String>) -> Self {
        let (mut arguments, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
            let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.map(str::to_owned).or_else(|| words.next());
            match name {
                "var" => arguments.assignments.extend(value().as_deref().and_then(Assignment::parse)),
                "var-file" => arguments.assignments.extend(value().map(|path| Assignment::File(path.into()))),
                "test-directory" => arguments.test_folder = value(),
                _ => {}
            }
        }
        arguments
    }
}

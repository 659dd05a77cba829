//! `--var` and `--var-file`. As in tofu, the later of any two wins, so they are read as one list.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use estate::Assignment;
use mirror::Options;

use super::Apply;
use crate::error::Error;

/// Each is `None` if it is not of the form `NAME=VALUE`. clap would print such a value, which may be a secret.
pub(crate) struct Variables(Vec<Option<Assignment>>);

#[derive(Args)]
struct Unordered {
    /// Set a variable of every root module, for a module's `source` or `version` that uses it (repeatable)
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// Set variables of every root module from this `.tfvars` file (repeatable)
    ///
    /// `terraform.tfvars`, `*.auto.tfvars`, `TF_VAR_NAME` and `TF_CLI_ARGS` are read without it, as tofu reads them.
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Unordered { var, var_file } = Unordered::from_arg_matches(matches)?;
        let positions = |id| matches.indices_of(id).into_iter().flatten();
        let files = positions("var_file").zip(var_file.into_iter().map(|path| Some(Assignment::File(path))));
        let mut all: Vec<_> =
            positions("var").zip(var.iter().map(|text| Assignment::parse(text))).chain(files).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, assignment)| assignment).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|later| self.0.extend(later.0))
    }
}

impl Args for Variables {
    fn augment_args(command: Command) -> Command {
        Unordered::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Unordered::augment_args_for_update(command)
    }
}

impl Apply for Variables {
    fn apply(&self, options: &mut Options) -> Result<(), Error> {
        options.assignments = self.0.iter().cloned().collect::<Option<_>>().ok_or(Error::InvalidVariable)?;
        Ok(())
    }
}

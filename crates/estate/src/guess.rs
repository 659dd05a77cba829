//! What was read in one way, although another run of `init` may read it in another.

use std::fmt;

use model::Place;

/// The root module's needs are right for this run. Another may need any other module or provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guess {
    pub place: Place,
    /// Such as "the module `vpc`".
    pub subject: String,
    pub basis: Basis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The default of this variable of the root module.
    Default(String),
    /// A variable that a file sets which `init` does not read unless it is told to.
    UnusedFile { variable: String, file: String },
    /// A variable of the root module that `terraform.tfvars` or one of its kin sets, which any argument of `init` outranks.
    AutomaticFile(String),
    /// A variable to which the user has given one value, while another source gives it another.
    TwoValues(String),
    /// Environment variables, Terragrunt's feature flags, or the workspace.
    Environment,
    /// Which folder has the tests.
    TestFolder,
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {} ", self.subject, self.place)?;
        match &self.basis {
            Basis::Default(variable) => write!(f, "uses the default of `var.{variable}`"),
            Basis::UnusedFile { variable, file } => {
                write!(f, "uses `var.{variable}`, which `{file}` also sets, and that file was not read")
            }
            Basis::AutomaticFile(variable) => {
                write!(f, "uses `var.{variable}`, for which `init` may be given another value")
            }
            Basis::TwoValues(variable) => write!(f, "uses `var.{variable}`, which is set to several values"),
            Basis::Environment => f.write_str("depends on the environment"),
            Basis::TestFolder => f.write_str("counts only if `init` is given its folder as the test directory"),
        }
    }
}

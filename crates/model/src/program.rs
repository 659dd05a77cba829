//! The two programs that a mirror can be for.

use std::fmt;

use crate::Hostname;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Program {
    Tofu,
    Terraform,
}

impl Program {
    pub const BOTH: [Self; 2] = [Self::Tofu, Self::Terraform];

    /// The public registry to use when a source has no hostname.
    pub fn registry(self) -> Hostname {
        Hostname::known(match self {
            Self::Tofu => "registry.opentofu.org",
            Self::Terraform => "registry.terraform.io",
        })
    }

    /// The programs that the `for` setting names.
    pub fn named(name: &str) -> Option<Vec<Self>> {
        let all = Self::BOTH.into_iter();
        Some(all.filter(|it| name == "both" || it.to_string() == name).collect()).filter(|it: &Vec<_>| !it.is_empty())
    }

    /// The program that a command runs, such as `terraform`, `/opt/bin/tofu1.12.6` or `terraform.exe`.
    pub fn of_command(command: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|program| is_command_for(&program.to_string(), command))
    }

    pub fn other(self) -> Self {
        match self {
            Self::Tofu => Self::Terraform,
            Self::Terraform => Self::Tofu,
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tofu => "tofu",
            Self::Terraform => "terraform",
        })
    }
}

/// Whether `command` runs the `program` of that name, which it may follow with a version.
pub fn is_command_for(program: &str, command: &str) -> bool {
    let name = command.rsplit(['/', '\\']).next().unwrap_or(command).to_ascii_lowercase();
    let is_version = |rest: &str| rest.trim_start_matches(['-', '_', 'v']).starts_with(|it: char| it.is_ascii_digit());
    name.strip_prefix(program).is_some_and(|rest| ["", ".exe", ".cmd", ".bat"].contains(&rest) || is_version(rest))
}

//! The two programs that a mirror can be for.

use std::fmt;

use crate::Hostname;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Program {
    Tofu,
    Terraform,
}

impl Program {
    /// The public registry to use when a source has no hostname.
    pub fn registry(self) -> Hostname {
        Hostname::known(match self {
            Self::Tofu => "registry.opentofu.org",
            Self::Terraform => "registry.terraform.io",
        })
    }

    /// The programs that the `for` setting names.
    pub fn named(name: &str) -> Option<Vec<Self>> {
        let all = [Self::Tofu, Self::Terraform].into_iter();
        Some(all.filter(|it| name == "both" || it.to_string() == name).collect()).filter(|it: &Vec<_>| !it.is_empty())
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

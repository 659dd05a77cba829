//! The operating systems and architectures that a provider is built for.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::ParseError;

/// `os_arch` in Go's names. Unknown names are accepted, because Go keeps adding platforms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Platform {
    os: String,
    arch: String,
}

impl Platform {
    /// The platform of a package that is the same everywhere, such as a module's. No text parses as this.
    pub const ANY: Self = Self { os: String::new(), arch: String::new() };

    pub fn new(os: &str, arch: &str) -> Result<Self, ParseError> {
        format!("{os}_{arch}").parse()
    }

    pub fn os(&self) -> &str {
        &self.os
    }

    pub fn arch(&self) -> &str {
        &self.arch
    }

    /// The platform that this program was built for.
    pub fn current() -> Self {
        let os = match std::env::consts::OS {
            "macos" => "darwin",
            same => same,
        };
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            same => same,
        };
        Self { os: os.to_owned(), arch: arch.to_owned() }
    }

    /// The platforms to mirror when none are given: the two usual ones for Linux, and this machine's.
    pub fn defaults() -> BTreeSet<Self> {
        Self::defaults_on(Self::current())
    }

    pub fn defaults_on(machine: Self) -> BTreeSet<Self> {
        let linux = ["amd64", "arm64"].map(|arch| Self { os: "linux".to_owned(), arch: arch.to_owned() });
        linux.into_iter().chain([machine]).collect()
    }
}

impl FromStr for Platform {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        match text.split_once('_') {
            Some((os, arch)) if is_name(os) && is_name(arch) => {
                Ok(Self { os: os.to_ascii_lowercase(), arch: arch.to_ascii_lowercase() })
            }
            _ => Err(ParseError::invalid("platform", text, "write `os_arch`, such as `linux_amd64`")),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}_{}", self.os, self.arch))
    }
}

/// A choice of platforms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Platforms {
    All,
    Only(BTreeSet<Platform>),
}

impl Platforms {
    /// Reads a list of names, in which `all` overrides the others.
    pub fn parse<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, ParseError> {
        let (all, listed): (Vec<_>, Vec<_>) =
            names.into_iter().map(str::trim).partition(|name| name.eq_ignore_ascii_case("all"));
        let platforms: BTreeSet<_> = listed.into_iter().map(str::parse).collect::<Result<_, _>>()?;
        if !all.is_empty() {
            Ok(Self::All)
        } else if platforms.is_empty() {
            Err(ParseError::new("the list of platforms is empty; name one, such as `linux_amd64`, or `all`"))
        } else {
            Ok(Self::Only(platforms))
        }
    }

    pub fn contains(&self, platform: &Platform) -> bool {
        match self {
            Self::All => true,
            Self::Only(platforms) => platforms.contains(platform),
        }
    }
}

impl fmt::Display for Platforms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.pad("all"),
            Self::Only(platforms) => f.pad(&platforms.iter().map(Platform::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

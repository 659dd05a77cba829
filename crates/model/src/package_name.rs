//! The file names of provider zips, and of the tarballs that tofu itself is released in.

use std::fmt;

use crate::{Platform, ProviderAddress, Version};

/// The name that a filesystem mirror must give a zip, whatever its publisher called it.
pub fn package_name(address: &ProviderAddress, version: &Version, platform: &Platform) -> String {
    format!("{}_{version}_{platform}.zip", address.file_stem())
}

/// The name of a tarball in a release of tofu.
pub fn tofu_package_name(version: &Version, platform: &Platform) -> String {
    format!("tofu_{version}_{platform}.tar.gz")
}

/// The parts of `<stem>_[v]<version>_<os>_<arch>.zip`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackageName {
    pub stem: String,
    pub version: Version,
    pub platform: Platform,
}

impl PackageName {
    pub fn parse(filename: &str) -> Option<Self> {
        // From the right, since only the stem may contain an underscore.
        let mut parts = filename.strip_suffix(".zip")?.rsplitn(4, '_');
        let (arch, os, version, stem) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
        let (version, platform) = (Version::parse_module(version).ok()?, Platform::new(os, arch).ok()?);
        (!stem.is_empty()).then(|| Self { stem: stem.to_owned(), version, platform })
    }

    /// The platform, if the name is that of a zip of this version.
    ///
    /// Case is ignored because `registry.opentofu.org` lower-cases versions but not the names of release assets.
    pub fn platform_for(filename: &str, version: &Version) -> Option<Platform> {
        let name = Self::parse(&filename.to_ascii_lowercase())?;
        name.version.to_string().eq_ignore_ascii_case(&version.to_string()).then_some(name.platform)
    }

    /// The inverse of [`tofu_package_name`].
    pub fn tofu_platform_for(filename: &str, version: &Version) -> Option<Platform> {
        filename.strip_prefix(&format!("tofu_{version}_"))?.strip_suffix(".tar.gz")?.parse().ok()
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}.zip", self.stem, self.version, self.platform)
    }
}

//! The proof that packages may be tagged.

use std::collections::BTreeMap;

use model::Platform;
use oci::Digest;

use super::release::Release;
use super::rules::Rules;
use crate::error::Error;

/// A package in a content-addressed store, where every read checks the bytes against the digest.
pub trait HasDigest {
    /// `None` if the store has lost the manifest that says which zip the package is.
    fn digest(&self) -> Option<Digest>;
}

/// Packages whose release satisfies the rules, and that are all in its checksum list if it has one.
///
/// The fields are private, so [`Verified::new`] is the only way to get one.
pub struct Verified<'a, P> {
    release: &'a Release,
    packages: BTreeMap<Platform, P>,
}

impl<'a, P: HasDigest> Verified<'a, P> {
    pub fn new(release: &'a Release, rules: &Rules, packages: BTreeMap<Platform, P>) -> Result<Self, Error> {
        release.check_rules(rules)?;
        for (platform, package) in &packages {
            let unknown = || Error::NoDigest(platform.clone());
            release.check_zip(platform, package.digest().ok_or_else(unknown)?)?;
        }
        Ok(Self { release, packages })
    }

    pub fn release(&self) -> &'a Release {
        self.release
    }

    pub fn packages(&self) -> &BTreeMap<Platform, P> {
        &self.packages
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::KeySource;
    use crate::trust::release::Evidence;

    impl HasDigest for &str {
        fn digest(&self) -> Option<Digest> {
            Some(Digest::of(self.as_bytes()))
        }
    }

    #[tokio::test]
    async fn only_listed_packages_of_a_release_that_satisfies_the_rules_are_verified() {
        let list = format!("{}  terraform-provider-a_1.0.0_linux_amd64.zip\n", Digest::of(b"zip").hex());
        let evidence = vec![Evidence { checksums: list.into(), signature: None, keys: Vec::new() }];
        let rules = Rules { has_signatures: true, ..Rules::default() };
        let release = Release::check(&"1.0.0".parse().unwrap(), evidence, KeySource::User, &rules).await.unwrap();
        let verify = |rules: &Rules, platform: &str, zip| {
            Verified::new(&release, rules, [(platform.parse().unwrap(), zip)].into()).map(drop)
        };
        verify(&rules, "linux_amd64", "zip").unwrap();
        assert!(matches!(verify(&rules, "linux_amd64", "other zip"), Err(Error::Integrity(_))));
        assert!(matches!(verify(&rules, "linux_arm64", "zip"), Err(Error::Integrity(_))));
        let strict = Rules { require_signature: true, ..rules };
        assert!(matches!(verify(&strict, "linux_amd64", "zip"), Err(Error::Integrity(_))));
    }
}

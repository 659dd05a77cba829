//! Compares the hashes of a lock entry with a mirror's packages.

use std::collections::{BTreeMap, BTreeSet};

use model::{Platform, Program};
use package::Locked;

use crate::artifact::Metadata;
use crate::error::{Error, Missing};
use crate::warning::{Advice, Warning};

/// A lock entry, and the schemes of hash that it needs for each package.
#[derive(Clone, Copy)]
pub(super) struct LockCheck<'a> {
    pub(super) lock: Locked<'a>,
    pub(super) lock_for: Option<Program>,
    /// From a network or filesystem mirror, which is all that Terraform can use, a hash of either scheme is enough.
    pub(super) needs_zh: bool,
    /// tofu adds its own platform's `h1:` hash unless the lock file is read-only, so only configured platforms need one.
    pub(super) needs_h1: bool,
}

impl LockCheck<'_> {
    /// Whether the entry has the package's `zh:` hash, and its `h1:` hash. `None` if that hash is not known.
    fn compare(self, package: &Metadata) -> (Option<bool>, Option<bool>) {
        let has_h1 = package.h1().next().map(|_| package.h1().any(|hash| self.lock.0.hashes.contains(hash)));
        (package.digest.map(|digest| self.lock.has_zip(digest)), has_h1)
    }

    /// Whether what a mirror's JSON says about the packages is enough for [`LockCheck::check`].
    pub(super) fn can_judge(self, packages: &BTreeMap<Platform, Metadata>) -> bool {
        // Once one package shows that the entry is for this build, the publisher's list covers the other platforms.
        let covers_all = self.lock.has_checksum_list() && packages.values().any(|it| self.compare(it).1 == Some(true));
        packages.values().all(|package| match self.compare(package) {
            (_, Some(true)) | (Some(_), Some(false)) => true,
            (Some(true), None) => !self.needs_h1,
            (None, Some(false)) => covers_all && !self.needs_h1,
            (None | Some(false), None) => false,
        })
    }

    /// Returns warnings.
    pub(super) fn check(self, packages: &BTreeMap<Platform, Metadata>) -> Result<Vec<Warning>, Error> {
        check_schemes(self.lock, self.needs_zh)?;
        let (mut no_zh, mut no_h1) = (BTreeSet::new(), BTreeSet::new());
        for (platform, package) in packages {
            match self.compare(package) {
                (Some(false), has_h1) if self.needs_zh || has_h1 != Some(true) => no_zh.insert(platform.clone()),
                (_, Some(false)) => no_h1.insert(platform.clone()),
                _ => continue,
            };
        }
        let missing = |scheme, platforms| Missing::Hashes { lock: self.lock.place(), scheme, platforms };
        if !no_zh.is_empty() {
            Err(missing("zh", no_zh).into())
        } else if no_h1.is_empty() {
            Ok(Vec::new())
        } else if self.needs_h1 {
            Err(missing("h1", no_h1).into())
        } else {
            Ok(vec![Warning::new(missing("h1", no_h1).to_string(), Advice::Lock(self.lock_for))])
        }
    }
}

/// Fails if the lock entry has no hash of a scheme that `init` needs, whatever the mirror has.
pub(crate) fn check_schemes(lock: Locked<'_>, needs_zh: bool) -> Result<(), Error> {
    match (lock.has_zh(), lock.has_h1()) {
        (false, true) if needs_zh => Err(Missing::AnyZhHash { lock: lock.place() }.into()),
        (true, false) => Err(Missing::AnyH1Hash { lock: lock.place() }.into()),
        _ => Ok(()),
    }
}

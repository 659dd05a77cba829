//! A provider's zip for this machine, whose signature has been checked and which the policy admits.

use std::collections::BTreeSet;
use std::sync::Arc;

use model::{LockEntry, Platform, ProviderAddress};
use oci::{Descriptor, ReadOnlyTarget};
use package::Locked;

use crate::acquire::Candidate;
use crate::catalog::ProviderRelease;

pub(super) struct Package {
    pub(super) address: ProviderAddress,
    pub(super) repository: Arc<dyn ReadOnlyTarget>,
    pub(super) zip: Descriptor,
    /// What the mirror says, which nobody has signed. It only tells whether unpacking the zip can be of use.
    pub(super) stated_h1: Option<String>,
    /// The `zh:` hashes that `init` records. `None` unless it would be given a signature.
    pub(super) signed_hashes: Option<BTreeSet<String>>,
}

impl Package {
    pub(super) fn of(address: &ProviderAddress, Candidate { found, release, .. }: &Candidate) -> Option<Self> {
        let stored = found.stored()?;
        let own = stored.artifact.packages.get(&Platform::current())?;
        let signature = ProviderRelease::new(address, &stored.artifact, release).signature;
        Some(Self {
            address: address.clone(),
            repository: stored.repository.clone(),
            zip: own.zip.clone()?,
            stated_h1: own.metadata.h1().next().cloned(),
            signed_hashes: signature.map(|_| release.zh_hashes().collect()),
        })
    }

    /// Whether the entry may be for this zip. Once a package is in place, `init` no longer looks at `zh:` hashes.
    pub(super) fn may_match(&self, entry: &LockEntry) -> bool {
        let locked = Locked(entry);
        if locked.has_zh() { locked.has_zip(self.zip.digest) } else { !locked.has_h1() || self.may_have_h1_in(entry) }
    }

    pub(super) fn may_have_h1_in(&self, entry: &LockEntry) -> bool {
        self.stated_h1.as_ref().map_or(Locked(entry).has_h1(), |h1| entry.hashes.contains(h1))
    }

    /// Whether `init` would add no `zh:` hash to the entry if it downloaded the zip.
    pub(super) fn has_all_zh_in(&self, entry: &LockEntry) -> bool {
        self.signed_hashes.as_ref().is_none_or(|signed| signed.is_subset(&entry.hashes))
    }
}

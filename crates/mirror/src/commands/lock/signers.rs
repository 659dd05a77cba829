//! The providers' blocks of the new `tofumirror.lock`.

use std::collections::{BTreeMap, BTreeSet};

use model::{Address, LockKey, Locked, Version};

use super::options::LockOptions;
use super::releases::Releases;
use crate::acquire::Upgrades;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::project_lock::Lock;
use crate::resolve::ResolvedRoot;

/// Each provider that is needed, and the signer of each of its versions that could be read.
#[derive(Default)]
pub(super) struct Signers(BTreeMap<Address, Seen>);

#[derive(Default)]
struct Seen {
    /// `false` if no version could be read.
    is_read: bool,
    keys: BTreeSet<String>,
    unsigned: BTreeSet<Version>,
}

impl Signers {
    pub(super) async fn of<'a>(
        context: &Context,
        releases: &Releases<'_>,
        old: &Lock,
        roots: impl Iterator<Item = &'a ResolvedRoot>,
    ) -> Self {
        let needs = roots.flat_map(ResolvedRoot::providers).filter(|need| need.is_mirrored());
        let needed: BTreeSet<_> = needs.map(|need| (&need.address, need.chosen().map(|it| &it.version))).collect();
        let work = needed.into_iter().map(async |(address, version)| {
            let read = async { Some((version?, releases.signer(old, address, version?).await.ok()?)) };
            (address, read.await)
        });
        let mut signers = Self::default();
        for (address, outcome) in context.scheduler.run(work).await {
            let seen = signers.0.entry(address.clone()).or_default();
            seen.is_read |= outcome.is_some();
            if let Some((version, Some(Locked::Signers { keys, .. }))) = outcome {
                seen.unsigned.extend(keys.is_empty().then(|| version.clone()));
                seen.keys.extend(keys);
            }
        }
        signers
    }

    /// Adds each accepted key that has signed no needed version to the providers that are named, since it may have signed
    /// another version that the mirror takes.
    pub(super) fn accept(&mut self, LockOptions { accepted_keys, upgrades, .. }: &LockOptions) -> Result<(), Error> {
        for key in accepted_keys {
            if self.0.values().any(|seen| seen.keys.contains(key)) {
                continue;
            }
            let is_named = |address: &Address| matches!(upgrades, Upgrades::Named(_)) && upgrades.cover(address);
            let named: Vec<_> = self.0.iter_mut().filter(|(address, seen)| is_named(address) && seen.is_read).collect();
            if named.is_empty() {
                return Err(Usage::UnusedKey(key.clone()).into());
            }
            for (_, seen) in named {
                seen.keys.insert(key.clone());
            }
        }
        Ok(())
    }

    pub(super) fn has(&self, address: &Address) -> bool {
        self.0.contains_key(address)
    }

    /// A key is never taken out, since the mirror may still take an older version that it has signed.
    pub(super) fn blocks(&self, old: &Lock) -> impl Iterator<Item = (LockKey, Locked)> {
        self.0.iter().filter(|(_, seen)| seen.is_read).map(|(address, seen)| {
            let (key, mut keys, mut unsigned) =
                (LockKey::of_address(address), seen.keys.clone(), seen.unsigned.clone());
            if let Some(Locked::Signers { keys: old_keys, unsigned: old_unsigned }) = old.entries.0.get(&key) {
                keys.extend(old_keys.iter().cloned());
                unsigned.extend(old_unsigned.iter().cloned());
            }
            unsigned.retain(|_| !keys.is_empty());
            (key, Locked::Signers { keys, unsigned })
        })
    }

    /// Whether a provider gets its first key, after which each unsigned version that is in use has to be listed.
    pub(super) fn may_break_others(&self, old: &Lock) -> bool {
        let was_unsigned = |address| old.entries.of_address(address).next().is_some() && !old.has_signers(address);
        self.0.iter().any(|(address, seen)| !seen.keys.is_empty() && was_unsigned(address))
    }
}

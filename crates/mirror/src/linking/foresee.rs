//! The lock file that an `init` is about to write.

use std::collections::BTreeSet;

use futures::stream::{self, StreamExt};
use model::{Address, Constraints, LockEntry, LockFile, Program, ProviderAddress, Version};
use package::Locked;

use super::command::InitCommand;
use super::linker::Linker;
use crate::resolve::{Need, ResolvedRoot};

/// Whether `root` shows all that `init` will go by, and its lock file is one that `init` would replace.
pub(super) fn is_foreseeable(command: &InitCommand, root: &ResolvedRoot) -> bool {
    let may_have_other_modules = command.keeps_modules() && root.modules().next().is_some();
    !(command.arguments.has_readonly_lock
        || command.may_differ
        || command.lock_file().is_symlink()
        || root.root.is_incomplete()
        || root.root.has_kept_lock
        || root.root.generic_host.is_some()
        || root.providers().any(Need::needs_migration)
        || may_have_other_modules)
}

/// The lock file after `init` has installed `needs`. `None` if it would not change for them, or `init` would fail.
///
/// A need is left out unless its entry is certain. `init` then adds that one itself.
pub(super) async fn foresee(
    linker: &Linker,
    command: &InitCommand,
    root: &ResolvedRoot,
    needs: &[&Need],
    old: &LockFile,
    jobs: usize,
) -> Option<LockFile> {
    let chosen = needs.iter().map(|need| match &need.address {
        Address::Provider(address) => Some((address, &need.chosen()?.version, need.range.constraints()?)),
        _ => None,
    });
    let chosen: Vec<_> = chosen.collect::<Option<_>>()?;
    let entries = stream::iter(chosen).map(async |(address, version, constraints)| {
        let old = old.providers.get(address).filter(|entry| entry.version == *version);
        let hashes = match old.filter(|_| command.has_installed(address, version)) {
            // Unlike tofu, Terraform leaves even the constraints of an installed provider as they are.
            Some(_) if command.program() == Program::Terraform => return None,
            Some(installed) => installed.hashes.clone(),
            None => hashes(linker, address, version, old).await?,
        };
        let entry = LockEntry { version: version.clone(), constraints: constraints.clone(), hashes, place: None };
        Some((address.clone(), old.is_none_or(|old| old.hashes != entry.hashes), entry))
    });
    let entries: Vec<_> = entries.buffer_unordered(jobs).filter_map(async |entry| entry).collect().await;
    // Neither program writes the file for a change of constraints alone.
    let has_change = entries.iter().any(|(_, is_change, _)| *is_change);
    let mut lock = old.clone();
    // `init` removes these, unless a state needs them. A state has no constraints.
    for (address, entry) in &mut lock.providers {
        let is_left_alone = command.program() == Program::Terraform && command.has_installed(address, &entry.version);
        if !is_left_alone && root.unused.iter().any(|need| need.address == address.clone().into()) {
            entry.constraints = Constraints::default();
        }
    }
    lock.providers.extend(entries.into_iter().map(|(address, _, entry)| (address, entry)));
    has_change.then_some(lock)
}

async fn hashes(
    linker: &Linker,
    address: &ProviderAddress,
    version: &Version,
    old: Option<&LockEntry>,
) -> Option<BTreeSet<String>> {
    let package = linker.package(address, version, old).await?;
    let mut hashes = old.map(|old| old.hashes.clone()).unwrap_or_default();
    if old.is_some_and(|old| package.stated_h1.is_some() && package.may_have_h1_in(old) && package.has_all_zh_in(old)) {
        return Some(hashes);
    }
    // `init` drops a hash of any other scheme.
    let is_known = |hash: &String| hash.starts_with("h1:") || hash.starts_with("zh:");
    let signed = package.signed_hashes.clone().filter(|_| hashes.iter().all(is_known))?;
    let h1 = linker.unpacked(&package).await?.h1().clone();
    if !(hashes.is_empty() || hashes.contains(&h1) || old.is_some_and(|old| Locked(old).has_zip(package.zip.digest))) {
        return None;
    }
    hashes.extend(signed.into_iter().chain([h1]));
    Some(hashes)
}

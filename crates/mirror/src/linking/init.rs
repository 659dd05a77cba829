//! One `init` while it runs: which providers it gets as links.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use estate::read_input;
use futures::stream::{self, StreamExt};
use model::{Address, LockEntry, LockFile, Program, ProviderAddress, Version};
use oci::{Memo, TemporaryFolder};
use tokio::time::timeout;

use super::command::InitCommand;
use super::foresee::{foresee, is_foreseeable};
use super::linker::Linker;
use super::lock_ahead::LockAhead;
use super::package::Package;
use super::unpacked::{UnpackedPackage, remove_if_linked};
use crate::acquire::Acquirer;
use crate::catalog::Catalog;
use crate::context::Context;
use crate::resolve::{Need, ResolvedRoot, Resolver};

pub struct Init {
    linker: Arc<Linker>,
    command: Arc<InitCommand>,
    /// The lock entries that it will go by.
    entries: BTreeMap<ProviderAddress, LockEntry>,
    /// Those of them that it may not need, and that are therefore not fetched ahead.
    unused: BTreeSet<Address>,
    /// `false` if the user has a plugin cache, which the program links to by itself.
    makes_links: bool,
    unpacked: Memo<ProviderAddress, Option<UnpackedPackage>>,
    jobs: usize,
}

impl Init {
    /// `root` is `None` if it cannot be read.
    pub(crate) async fn prepare(
        context: &Context,
        linker: Arc<Linker>,
        command: Arc<InitCommand>,
        mut root: Option<&mut ResolvedRoot>,
        makes_links: bool,
        is_local: &dyn Fn(&ProviderAddress) -> bool,
    ) -> (Self, Option<LockAhead>) {
        let (config, path) = (&context.config, command.lock_file());
        let is_ours = |address: &ProviderAddress| {
            !(command.has_own_providers() || is_local(address) || config.is_direct(&address.to_string()))
        };
        let is_linked = |need: &Need| matches!(&need.address, Address::Provider(address) if is_ours(address));
        let before = read_input(&path).ok();
        let parsed = before.as_ref().and_then(|bytes| LockFile::parse(LockFile::NAME, bytes).ok());
        let is_readable = parsed.is_some() || !path.exists();
        let mut lock = parsed.unwrap_or_default();
        let mut ahead = before.clone().and_then(|content| LockAhead::of_another(path.clone(), content));
        TemporaryFolder::remove_abandoned(&command.data_folder());
        // No request will tell when the program installs one of these.
        for (address, version) in command.installed().filter(|(address, _)| !is_ours(address)) {
            remove_if_linked(&command.package_folder(&address, &version), &address.file_stem()).ok();
        }

        if let Some(root) = root.as_mut().filter(|root| makes_links && is_readable && is_foreseeable(&command, root)) {
            let acquirer = Acquirer::new(context, &linker.cache, &linker.catalog.source, None);
            Resolver::new(context, &acquirer).choose(root.needs.iter_mut().filter(|need| is_linked(need)), false).await;
            let needs: Vec<_> = root.needs.iter().filter(|need| is_linked(need)).collect();
            if let Some(new) = foresee(&linker, &command, root, &needs, &lock, config.jobs).await {
                let content = new.render(command.program()).into_bytes();
                ahead = LockAhead::write(path, before, content).inspect(|_| lock = new).ok();
            }
        }
        let (root, mut entries) = (root.as_deref(), lock.providers);
        let outdated = outdated(&command, root, &entries);
        entries.retain(|address, _| is_ours(address) && !outdated.contains(address));
        let unused = match root {
            Some(root) => root.unused.iter().map(|need| need.address.clone()).collect(),
            None => entries.keys().cloned().map(Address::from).collect(),
        };
        (Self { linker, command, entries, unused, makes_links, unpacked: Memo::default(), jobs: config.jobs }, ahead)
    }

    /// Unpacks its providers while the program is still busy with its backend and its modules.
    pub async fn fetch_ahead(&self) {
        let needed = self.entries.iter().filter(|(address, _)| !self.unused.contains(&(*address).clone().into()));
        let fetch = async |(address, entry): (_, &LockEntry)| {
            let package = self.linker.package(address, &entry.version, Some(entry)).await?;
            self.unpacked(&package, entry).await
        };
        stream::iter(needed).map(fetch).buffer_unordered(self.jobs).count().await;
    }

    /// Call this when the program asks for a provider's versions. Returns the only one that it needs to be told.
    pub async fn provide(&self, address: &ProviderAddress) -> Option<&Version> {
        let entry = self.entries.get(address)?;
        let package = self.linker.package(address, &entry.version, Some(entry)).await?;
        // A download has no time limit for the program, but this request does.
        if let Ok(Some(unpacked)) =
            timeout(self.command.request_timeout().mul_f32(0.8), self.unpacked(&package, entry)).await
        {
            let (target, scratch) = (self.command.package_folder(address, &entry.version), self.command.data_folder());
            if let Err(error) = oci::blocking(move || unpacked.link_into(&target, &scratch)).await {
                tracing::warn!("`{address}` is not linked: {error}");
            }
        }
        (!self.command.arguments.upgrades).then_some(&entry.version)
    }

    /// The store as this machine remembers it, if the lock file has the hashes of this version.
    pub fn catalog_for(&self, address: &ProviderAddress, version: &str) -> Option<&Arc<Catalog>> {
        let entry = self.entries.get(address).filter(|entry| entry.version.to_string() == version)?;
        (!entry.hashes.is_empty()).then_some(&self.linker.remembered)
    }

    /// Call this when the program is about to download a version, and so has not accepted what it has.
    pub async fn make_way(&self, address: &ProviderAddress, version: &Version) {
        let (target, stem) = (self.command.package_folder(address, version), address.file_stem());
        let rejected = self.unpacked.known(address).flatten();
        let clean = move || {
            rejected.inspect(|unpacked| _ = unpacked.verify());
            remove_if_linked(&target, &stem)
        };
        oci::blocking(clean).await.unwrap_or_else(|error| tracing::warn!("{error}"));
    }

    /// `None` unless a link to it leaves the lock file as a download would.
    async fn unpacked(&self, package: &Package, entry: &LockEntry) -> Option<UnpackedPackage> {
        let work = async {
            let is_installed = self.command.has_installed(&package.address, &entry.version);
            let keeps_lock = is_installed || self.command.arguments.has_readonly_lock || package.has_all_zh_in(entry);
            // A copy that the root module has is not worth a download.
            let is_worth_it = self.makes_links && (!is_installed || self.linker.has_unpacked(package));
            if !(keeps_lock && is_worth_it && package.may_have_h1_in(entry)) {
                return None;
            }
            self.linker.unpacked(package).await.filter(|unpacked| entry.hashes.contains(unpacked.h1()))
        };
        self.unpacked.get(package.address.clone(), work).await
    }
}

/// The providers whose `entries` the program will replace, which it does only if it installs them itself.
fn outdated(
    command: &InitCommand,
    root: Option<&ResolvedRoot>,
    entries: &BTreeMap<ProviderAddress, LockEntry>,
) -> BTreeSet<ProviderAddress> {
    let needs: BTreeMap<_, _> =
        root.into_iter().flat_map(ResolvedRoot::providers).map(|need| (&need.address, need)).collect();
    let need_of = |address: &ProviderAddress| needs.get(&Address::from(address.clone()));
    let is_complete = root.is_some_and(|root| !root.root.is_incomplete());
    let rewrites_file = needs.len() != entries.len() || !entries.keys().all(|address| need_of(address).is_some());
    let renews_constraints = command.program() == Program::Terraform && is_complete && rewrites_file;
    let is_outdated = |(address, entry): &(&ProviderAddress, &LockEntry)| match need_of(address) {
        Some(need) if need.error().is_some() => true,
        Some(need) if renews_constraints && need.range.constraints() != Some(&entry.constraints) => true,
        need => command.arguments.upgrades && need.and_then(|need| need.version()) != Some(&entry.version),
    };
    entries.iter().filter(is_outdated).map(|(address, _)| address.clone()).collect()
}

//! The store of one `exec`: serves its command, fetches ahead for it, and says why it has failed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use estate::Scope;
use futures::stream::{self, StreamExt};
use model::{Address, Hostname, Platform, ProviderAddress, StoreLocation};
use oci::{Access, PullThrough};

use tokio::time::timeout;

use super::explain::{FromSet, explain};
use super::roots::{Roots, read_in_background};
use crate::acquire::Acquirer;
use crate::cache::{Cache, CacheSettings};
use crate::catalog::{Catalog, Journal};
use crate::context::Context;
use crate::error::Error;
use crate::installable::Judge;
use crate::linking::{Init, InitCommand, KeptModules, Linker, LockAhead, remove_outdated_modules};
use crate::project_lock::Lock;
use crate::report::Item;
use crate::resolve::{Need, Resolution, ResolvedRoot, Resolver, check_policy_at};
use crate::sources::Relay;
use crate::warning::{Advice, Warning};

const EXPLANATION_WAIT: Duration = Duration::from_secs(3);
/// More would slow down the package that the command is waiting for.
const MAX_PREFETCHES: usize = 8;
/// An exact version of a module can be deleted and published again, and only `tofumirror.lock` would show that.
const MODULES_TRUSTED_FOR: Duration = Duration::from_hours(1);

pub struct Consumer {
    context: Arc<Context>,
    linker: Arc<Linker>,
    recent: Arc<Catalog>,
    journal: Journal,
    temporary: PathBuf,
}

impl Consumer {
    /// A registry is not contacted. `relay` answers for what is `direct`, and `temporary` is a folder of this run.
    ///
    /// `default_host` replaces the public registries for a module without a hostname.
    pub fn open(
        context: Arc<Context>,
        from: &StoreLocation,
        relay: Relay,
        default_host: Option<Hostname>,
        temporary: &Path,
    ) -> Result<Self, Error> {
        let cache = Arc::new(Cache::new(&context.config.cache, Access::Push, &context.events).optional());
        let (own, events, store) = (cache.clone(), context.events.clone(), from.short());
        let open = move || own.staging().cloned().map_err(|error| std::io::Error::other(error).into());
        let pull_through = PullThrough::new(open, |_| ()).remembering(move |cause| {
            let text = format!("`{store}` cannot be reached, so its earlier answers are used: {cause}");
            events.warn(Warning::new(text, Advice::RestoreRegistry));
        });
        let (mut catalog, journal) = (Catalog::through(&context, from, pull_through)?, Journal::default());
        catalog.consumer = Some((journal.clone(), Arc::new(relay)));
        if let Some(host) = default_host {
            catalog.default_hosts = vec![host];
        }
        let catalog = Arc::new(catalog);
        let max_age = if context.config.lock.is_some() { Duration::MAX } else { MODULES_TRUSTED_FOR };
        let recent = catalog.trusting_for(max_age, &context, from);
        let linker = Arc::new(Linker::new(&context, catalog, from, cache));
        Ok(Self { context, linker, recent, journal, temporary: temporary.to_owned() })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.linker.catalog
    }

    /// The same store, without a request for what it has said lately. It is for the modules whose calls were followed.
    pub fn recent(&self) -> &Arc<Catalog> {
        &self.recent
    }

    /// The work to do when the command has ended.
    pub async fn finish(&self) {
        self.catalog().stop().await;
        self.linker.cache.apply_limit();
    }

    /// `None` if reading takes longer than a request may, as on a disk that hangs.
    pub async fn read(&self, roots: &Roots) -> Option<Resolution> {
        let limit = self.context.network.client.settings().timeout;
        timeout(limit, read_in_background(&self.context, roots.clone())).await.ok()
    }

    /// Adds what the remote modules need to the `resolution` of `roots`. The command's own request reports any failure.
    ///
    /// Returns whether all were found, so that [`Consumer::recent`] can serve them.
    pub async fn follow_calls(&self, resolution: &mut Resolution, roots: &Roots, upgrades: bool) -> bool {
        let is_locked = self.context.config.lock.is_some();
        let are_exact = |resolution: &Resolution| {
            let mut modules = resolution.roots.iter().flat_map(ResolvedRoot::modules);
            // tofu gets an `oci://` source from the registry as that is now.
            modules.all(
                |need| if is_locked { !need.is_oci } else { !upgrades && (need.is_exact() || !need.is_mirrored()) },
            )
        };
        if self.catalog().is_registry() && resolution.has_calls_to_follow() && are_exact(resolution) {
            if self.follow_in(&self.recent, resolution).await && are_exact(resolution) {
                return true;
            }
            let unread = || Resolution::empty(&self.context.config, roots.purpose());
            *resolution = self.read(roots).await.unwrap_or_else(unread);
        }
        self.follow_in(self.catalog(), resolution).await
    }

    /// Gets ready for an `init` or a `get`, whose root module's calls have been followed.
    pub fn prepare_modules(
        &self,
        command: &InitCommand,
        resolution: Option<&Resolution>,
    ) -> Result<Option<KeptModules>, Error> {
        let (config, root) = (&self.context.config, resolution.and_then(|resolution| resolution.roots.first()));
        check_policy_at(config, &command.folder)?;
        let Some((lock, root)) = config.lock.as_ref().zip(root) else { return Ok(None) };
        check_oci_calls(lock, root)?;
        Ok(remove_outdated_modules(lock, command, root)?)
    }

    /// The rest of that for an `init`.
    ///
    /// `is_local` tells the providers that the user's own settings may supply.
    pub async fn prepare_providers(
        &self,
        command: Arc<InitCommand>,
        resolution: Option<&mut Resolution>,
        makes_links: bool,
        is_local: &dyn Fn(&ProviderAddress) -> bool,
    ) -> (Init, Option<LockAhead>) {
        let root = resolution.and_then(|resolution| resolution.roots.first_mut());
        Init::prepare(&self.context, self.linker.clone(), command, root, makes_links, is_local).await
    }

    /// Fetches from a registry what the command will need. Its own request reports any failure.
    ///
    /// `known` is the set, or the root module in the default folder if there is none, if that has been read already.
    pub async fn prefetch(&self, known: Option<Resolution>) {
        let (context, Some(pull_through)) = (&self.context, self.catalog().store().cache()) else { return };
        // Without SET arguments, nothing shows that the command needs any package until it asks for one.
        let is_explicit = !context.config.sets.is_empty();
        self.journal.wait_for(|asked| is_explicit || !asked.addresses.is_empty()).await;
        let scope = if is_explicit { Scope::Tree } else { Scope::Top };
        let mut resolution = match known {
            Some(known) => known,
            None => read_in_background(context, Roots::In(context.config.set_paths.clone(), scope)).await,
        };
        let cache = self.staging();
        let acquirer = Acquirer::new(context, &cache, &self.catalog().source, None);
        let resolver = Resolver::new(context, &acquirer);
        // Following the calls also fetches the modules.
        resolver.follow_calls(&mut resolution).await.ok();

        self.journal.wait_for(|asked| is_explicit || asked.has_downloaded_provider).await;
        resolver.resolve(&mut resolution).await.ok();
        // If that is out of date, a package is only fetched later.
        let remembered = Acquirer::new(context, &cache, &self.linker.remembered.source, None);
        let (judge, mut seen) = (&Judge::for_exec(&remembered), BTreeSet::new());
        let providers =
            resolution.needs().filter(|need| need.is_provider() && seen.insert((&need.address, need.version())));
        let fetch = async |need: &Need| {
            let candidate = judge.candidate(need).await?;
            let stored = candidate.found.stored()?;
            let zip = stored.artifact.packages.get(&Platform::current())?.zip.as_ref()?;
            pull_through.prefetch(&*stored.repository, zip).await.ok()
        };
        stream::iter(providers).map(fetch).buffer_unordered(MAX_PREFETCHES.min(context.config.jobs)).count().await;
    }

    /// What the mirror lacked or got wrong, for when the command has failed.
    ///
    /// tofu and Terraform themselves run in only `one_root`, so what the set's other roots lack is not their problem.
    pub async fn explain(&self, one_root: bool) -> Vec<Item> {
        if let Some(Address::Git(git)) = self.journal.asked().last_choice {
            timeout(EXPLANATION_WAIT, Box::pin(self.catalog().note_all_refs(&git))).await.ok();
        }
        let (context, asked, cache) = (&self.context, self.journal.asked(), self.staging());
        let read = async {
            let scope = if one_root && context.config.sets.is_empty() { Scope::Top } else { Scope::Tree };
            let mut resolution = read_in_background(context, Roots::In(context.config.set_paths.clone(), scope)).await;
            let acquirer = Acquirer::new(context, &cache, &self.catalog().source, None);
            Resolver::new(context, &acquirer).resolve(&mut resolution).await.ok();
            FromSet::read(context, &Judge::for_exec(&acquirer), &resolution, &asked).await
        };
        // The set also shows which call `tofumirror.lock` has refused.
        let is_locked = context.config.lock.is_some() && !asked.failures.is_empty();
        let has_offered = is_locked || asked.addresses.values().any(Option::is_some);
        let set = if has_offered { timeout(EXPLANATION_WAIT, Box::pin(read)).await.ok() } else { None };
        explain(&context.config, self.catalog().store(), &asked, set.unwrap_or_default())
    }

    /// Returns whether every module was found.
    async fn follow_in(&self, catalog: &Catalog, resolution: &mut Resolution) -> bool {
        let cache = self.staging();
        let acquirer = Acquirer::new(&self.context, &cache, &catalog.source, None);
        let is_whole = |it: &ResolvedRoot| !it.root.is_incomplete() && it.modules().all(|need| need.error().is_none());
        Resolver::new(&self.context, &acquirer).follow_calls(resolution).await.is_ok()
            && resolution.unreadable.is_empty()
            && resolution.roots.iter().all(is_whole)
    }

    /// Where modules are read, to follow their calls.
    fn staging(&self) -> Cache {
        let own = CacheSettings { layout: Some(self.temporary.join("staging")), ..self.context.config.cache.clone() };
        Cache::new(&own, Access::Push, &self.context.events)
    }
}

/// tofu reads an `oci://` source from its registry itself, so no route could refuse it.
fn check_oci_calls(lock: &Lock, root: &ResolvedRoot) -> Result<(), Error> {
    for need in root.modules().filter(|need| need.is_oci) {
        let fault = match (need.error(), need.version()) {
            (Some(conflict), _) if conflict.is_lock_conflict() => conflict.clone(),
            (_, Some(version)) if !lock.has_module(&need.address, version) => lock.not_locked(),
            _ => continue,
        };
        return Err(Error::At { subject: format!("{}: {}", need.place, need.address), cause: Box::new(fault) });
    }
    Ok(())
}

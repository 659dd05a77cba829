//! The store of one `exec`: serves its command, fetches ahead for it, and says why it has failed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use estate::Scope;
use futures::stream::{self, StreamExt};
use model::{Address, Hostname, Platform, StoreLocation};
use oci::{Access, PullThrough};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::explain::{FromSet, explain};
use crate::acquire::Acquirer;
use crate::cache::{Cache, CacheSettings};
use crate::catalog::{Catalog, Journal};
use crate::context::Context;
use crate::error::Error;

use crate::installable::Judge;
use crate::report::Item;
use crate::resolve::{Need, Purpose, Resolution, Resolver};
use crate::sources::{Relay, Source, Store};

const EXPLANATION_WAIT: Duration = Duration::from_secs(3);
/// More would slow down the package that the command is waiting for.
const MAX_PREFETCHES: usize = 8;

pub struct Consumer {
    context: Arc<Context>,
    pub catalog: Arc<Catalog>,
    journal: Journal,
    cache: Arc<Cache>,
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
        let (mut catalog, journal) = (Catalog::open(&context, from)?, Journal::default());
        catalog.consumer = Some((journal.clone(), relay));
        if let Some(host) = default_host {
            catalog.default_hosts = vec![host];
        }
        let cache = Arc::new(Cache::new(&context.config.cache, Access::Push, &context.events).optional());
        if let Source::Store(Store::Registry(registry)) = &mut catalog.source {
            let cache = cache.clone();
            let open = move || cache.staging().cloned().map_err(|error| std::io::Error::other(error).into());
            registry.cache = Some(PullThrough::new(open));
        }
        Ok(Self { context, catalog: Arc::new(catalog), journal, cache, temporary: temporary.to_owned() })
    }

    /// The work to do when the command has ended.
    pub fn finish(&self) {
        self.cache.apply_limit();
    }

    /// Reads the root modules of `paths`. `None` if that takes longer than a request may, as on a disk that hangs.
    pub async fn read(&self, paths: &[PathBuf], scope: Scope) -> Option<Resolution> {
        let limit = self.context.network.client.settings().timeout;
        timeout(limit, read_in_background(&self.context, paths, scope)).await.ok()
    }

    /// Adds what the remote modules of `resolution` need. The command's own request reports any failure.
    pub async fn follow_calls(&self, resolution: &mut Resolution) {
        let cache = self.staging();
        let acquirer = Acquirer::new(&self.context, &cache, &self.catalog.source, None);
        Resolver::new(&self.context, &acquirer).follow_calls(resolution).await.ok();
    }

    /// Fetches from a registry what the command will need. Its own request reports any failure.
    ///
    /// `known` is the set, or the root module in the default folder if there is none, if that has been read already.
    pub async fn prefetch(&self, known: Option<Resolution>) {
        let Store::Registry(registry) = self.catalog.store() else { return };
        let (context, Some(pull_through)) = (&self.context, &registry.cache) else { return };
        // Without SET arguments, nothing shows that the command needs any package until it asks for one.
        let is_explicit = !context.config.sets.is_empty();
        self.journal.wait_for(|asked| is_explicit || !asked.addresses.is_empty()).await;
        let scope = if is_explicit { Scope::Tree } else { Scope::Top };
        let mut resolution = match known {
            Some(known) => known,
            None => read_in_background(context, &context.config.set_paths, scope).await,
        };
        let cache = self.staging();
        let acquirer = Acquirer::new(context, &cache, &self.catalog.source, None);
        let resolver = Resolver::new(context, &acquirer);
        // Following the calls also fetches the modules.
        resolver.follow_calls(&mut resolution).await.ok();

        self.journal.wait_for(|asked| is_explicit || asked.has_downloaded_provider).await;
        resolver.resolve(&mut resolution).await.ok();
        let (judge, mut seen) = (&Judge::for_exec(&acquirer), BTreeSet::new());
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
            timeout(EXPLANATION_WAIT, Box::pin(self.catalog.note_all_refs(&git))).await.ok();
        }
        let (context, asked, cache) = (&self.context, self.journal.asked(), self.staging());
        let read = async {
            let scope = if one_root && context.config.sets.is_empty() { Scope::Top } else { Scope::Tree };
            let mut resolution = read_in_background(context, &context.config.set_paths, scope).await;
            let acquirer = Acquirer::new(context, &cache, &self.catalog.source, None);
            Resolver::new(context, &acquirer).resolve(&mut resolution).await.ok();
            FromSet::read(context, &Judge::for_exec(&acquirer), &resolution, &asked).await
        };
        let has_offered = asked.addresses.values().any(Option::is_some);
        let set = if has_offered { timeout(EXPLANATION_WAIT, Box::pin(read)).await.ok() } else { None };
        explain(&context.config, self.catalog.store(), &asked, set.unwrap_or_default())
    }

    /// Where modules are read, to follow their calls.
    fn staging(&self) -> Cache {
        let own = CacheSettings { layout: Some(self.temporary.join("staging")), ..self.context.config.cache.clone() };
        Cache::new(&own, Access::Push, &self.context.events)
    }
}

/// Reads root modules on a thread that can be abandoned, since a folder may be huge, or on a disk that hangs.
fn read_in_background(
    context: &Arc<Context>,
    paths: &[PathBuf],
    scope: Scope,
) -> impl Future<Output = Resolution> + use<> {
    let (context, purpose, (sender, resolution)) = (context.clone(), Purpose::Run(scope), oneshot::channel());
    let (empty, mut paths) = (Resolution::empty(&context.config, purpose), paths.to_vec());
    std::thread::spawn(move || {
        paths.retain(|path| path.exists());
        match Resolution::read(&context, &paths, purpose) {
            Ok(resolution) => drop(sender.send(resolution)),
            Err(error) => tracing::debug!("the set cannot be read: {error}"),
        }
    });
    async { resolution.await.unwrap_or(empty) }
}

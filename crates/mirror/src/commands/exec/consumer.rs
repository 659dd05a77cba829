//! The store of one `exec`: serves its command, fetches ahead for it, and says why it has failed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use estate::Scope;
use futures::stream::{self, StreamExt};
use model::{Address, Hostname, Platform, StoreLocation};
use oci::{Access, Durability, Layout, PullThrough};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::explain::{FromSet, explain};
use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::catalog::{Catalog, Journal};
use crate::context::Context;
use crate::error::Error;
use crate::identity;
use crate::installable::Judge;
use crate::report::Item;
use crate::resolve::{Need, Purpose, Resolution, Resolver};
use crate::sources::{Relay, Source, Store};
use crate::warning::{Advice, Warning};

const EXPLANATION_WAIT: Duration = Duration::from_secs(3);
/// More would slow down the package that the command is waiting for.
const MAX_PREFETCHES: usize = 8;

pub struct Consumer {
    context: Arc<Context>,
    pub catalog: Arc<Catalog>,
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
        let (mut catalog, journal) = (Catalog::open(&context, from)?, Journal::default());
        catalog.consumer = Some((journal.clone(), relay));
        if let Some(host) = default_host {
            catalog.default_hosts = vec![host];
        }
        if let Source::Store(Store::Registry(registry)) = &mut catalog.source {
            let (layout, fallback) = (context.config.layout.clone(), temporary.join("layout"));
            let events = context.events.clone();
            registry.cache = Some(PullThrough::new(move || {
                Layout::open_for_writing(&layout, identity::in_layout, Durability::Cache).or_else(|error| {
                    events.warn(Warning::new(
                        format!("packages are not kept for later runs: {error}"),
                        Advice::OtherCache,
                    ));
                    Layout::create(&fallback)
                })
            }));
        }
        Ok(Self { context, catalog: Arc::new(catalog), journal, temporary: temporary.to_owned() })
    }

    /// Fetches from a registry what the command will need. Its own request reports any failure.
    pub async fn prefetch(&self) {
        let Store::Registry(registry) = self.catalog.store() else { return };
        let (context, Some(pull_through)) = (&self.context, &registry.cache) else { return };
        // Without SET arguments, nothing shows that the command needs any package until it asks for one.
        let is_explicit = !context.config.sets.is_empty();
        self.journal.wait_for(|asked| is_explicit || !asked.addresses.is_empty()).await;
        let mut resolution = read_in_background(context, if is_explicit { Scope::Tree } else { Scope::Top }).await;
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

    /// What the mirror lacked or got wrong, for when the command has failed. It was sent to the mirror for `hosts`.
    ///
    /// tofu and Terraform themselves run in only `one_root`, so what the set's other roots lack is not their problem.
    pub async fn explain(&self, one_root: bool, hosts: &BTreeSet<Hostname>) -> Vec<Item> {
        if let Some(Address::Git(git)) = self.journal.asked().last_choice {
            timeout(EXPLANATION_WAIT, Box::pin(self.catalog.note_all_refs(&git))).await.ok();
        }
        let (context, asked, cache) = (&self.context, self.journal.asked(), self.staging());
        let read = async {
            let scope = if one_root && context.config.sets.is_empty() { Scope::Top } else { Scope::Tree };
            let mut resolution = read_in_background(context, scope).await;
            let acquirer = Acquirer::new(context, &cache, &self.catalog.source, None);
            Resolver::new(context, &acquirer).resolve(&mut resolution).await.ok();
            FromSet::read(context, &Judge::for_exec(&acquirer), &resolution, &asked).await
        };
        let has_offered = asked.addresses.values().any(Option::is_some);
        let set = if has_offered { timeout(EXPLANATION_WAIT, Box::pin(read)).await.ok() } else { None };
        explain(&context.config, self.catalog.store(), &asked, set.unwrap_or_default(), hosts)
    }

    /// Where modules are read, to follow their calls.
    fn staging(&self) -> Cache {
        Cache::new(&self.temporary.join("staging"), Access::Push, &self.context.events)
    }
}

/// Reads root modules on a thread that nothing waits for, since a folder may be huge, or on a disk that hangs.
pub fn read_in_background(context: &Arc<Context>, scope: Scope) -> impl Future<Output = Resolution> + use<> {
    let (context, purpose, (sender, resolution)) = (context.clone(), Purpose::Run(scope), oneshot::channel());
    let empty = Resolution::empty(&context.config, purpose);
    std::thread::spawn(move || {
        let paths: Vec<_> = context.config.set_paths.iter().filter(|path| path.exists()).cloned().collect();
        match Resolution::read(&context, &paths, purpose) {
            Ok(resolution) => drop(sender.send(resolution)),
            Err(error) => tracing::debug!("the set cannot be read: {error}"),
        }
    });
    async { resolution.await.unwrap_or(empty) }
}

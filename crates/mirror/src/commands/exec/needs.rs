//! What the root modules of a set need from the store: to fetch it ahead, or to say what is missing.

use futures::stream::{self, StreamExt};
use model::{Address, Platform, Version};

use crate::acquire::Acquirer;
use crate::context::Context;
use crate::error::{Error, Missing, Remedy};
use crate::report::{Item, Status};
use crate::resolve::{Dependency, Estate, Resolver, Root, dependencies};
use crate::sources::Store;

/// More would slow down the package that the command is waiting for.
const MAX_PREFETCHES: usize = 8;

pub(super) struct Needs<'a> {
    context: &'a Context,
    acquirer: &'a Acquirer<'a>,
    resolver: Resolver<'a>,
    pub(super) roots: Vec<Root>,
}

impl<'a> Needs<'a> {
    /// Follows the module calls, which also fetches the modules.
    pub(super) async fn read(context: &'a Context, acquirer: &'a Acquirer<'a>, estate: Estate) -> Self {
        let resolver = Resolver::new(context, acquirer);
        let roots = resolver.follow_calls(estate, true).await.roots;
        Self { context, acquirer, resolver, roots }
    }

    /// Fetches the providers' packages for this machine. The command's own request reports any failure.
    pub(super) async fn prefetch(&self) {
        let Some(store @ Store::Registry(registry)) = self.acquirer.source.store() else { return };
        let mut versions: Vec<_> = self
            .providers()
            .await
            .into_iter()
            .filter_map(|(_, it, version)| Some((it.address, version.ok()?)))
            .collect();
        versions.sort();
        versions.dedup();
        let fetch = async |(address, version): (model::ProviderAddress, Version)| {
            let task = self.acquirer.task(&address.into(), &version);
            let repository = store.repository(&task.address()).ok()?;
            let zip = task.kind.read(&*repository, &version).await.ok()??.packages.remove(&Platform::current())?.zip?;
            registry.cache.as_ref()?.prefetch(&*repository, &zip).await.ok()
        };
        stream::iter(versions)
            .map(fetch)
            .buffer_unordered(MAX_PREFETCHES.min(self.context.config.options.jobs))
            .count()
            .await;
    }

    /// An item for each version that a root needs and the store does not have, or the settings refuse.
    pub(super) async fn missing(&self) -> Vec<Item> {
        let mut items = Vec::new();
        for root in &self.roots {
            let failed = root.modules.iter().filter_map(|module| Some((module, module.outcome.clone().err()?)));
            items.extend(failed.map(|(module, error)| {
                let item = root.item(module.address.clone(), module.version.clone(), Status::Missing);
                item.with_error(error.with_remedy(Remedy::for_module(&module.address)))
            }));
        }
        for (root, dependency, version) in self.providers().await {
            let address = Address::from(dependency.address.clone());
            let fixed = version.clone().ok().or_else(|| dependency.fixed().ok()?);
            let item = root.item(address.clone(), fixed, Status::Missing);
            let check = async {
                if let Err(refused @ Error::Refused(_)) = version {
                    return Err(refused);
                }
                let mut available = self.acquirer.versions(&address).await?.valid;
                available.retain(|it| self.context.config.settings.admission.check(&address, it, None).is_ok());
                available.sort();
                let (missing, version) = match version {
                    _ if available.is_empty() => (absent(self.acquirer.source.store(), &address), version.ok()),
                    Ok(version) if available.contains(&version) => return Ok(()),
                    version => (Missing::VersionInMirror(available), Some(version?)),
                };
                Err(Error::from(missing).with_remedy(dependency.remedy(version.as_ref())))
            };
            items.extend(check.await.err().map(|error: Error| item.with_error(error)));
        }
        items.retain(|item| matches!(item.error, Some(Error::Missing(_) | Error::Refused(_))));
        items
    }

    /// Each provider of each root, with the version that tofu would choose.
    async fn providers(&self) -> Vec<(&Root, Dependency, Result<Version, Error>)> {
        let all = self
            .roots
            .iter()
            .flat_map(|root| dependencies(root).unwrap_or_default().into_iter().map(move |it| (root, it)));
        let mirrored = all.filter(|(_, it)| !self.context.config.is_direct(&it.address.to_string()));
        let choose = async |(root, dependency): (_, Dependency)| {
            let version = async { self.resolver.version_for(&dependency, dependency.fixed()?).await }.await;
            (root, dependency, version.map(|chosen| chosen.version))
        };
        self.context.scheduler.run(mirrored.map(choose)).await
    }
}

/// The error for an address of which `store` has no version. It names the repository, in case `--from` is mistyped.
pub(super) fn absent(store: Option<&Store>, address: &Address) -> Missing {
    let repository = store.and_then(|store| store.repository(address).ok());
    Missing::InMirror(repository.map_or_else(|| address.repository(), |it| it.name().to_owned()))
}

//! Reads one version from the store, with the program in each of its packages.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use model::{Address, Platform, Platforms};
use oci::{Descriptor, Digest, Memo};
use tokio::sync::Semaphore;

use super::program::Program;
use crate::acquire::{Acquirer, Candidate, Found, Stored, Task};
use crate::cache::Cache;
use crate::error::{Error, Integrity, Remedy, Unusable};
use crate::report::Item;
use crate::resolve::Roots;
use crate::text::for_platforms;

/// Each needs a temporary file of its size.
const MAX_OPEN_PACKAGES: usize = 8;

type Examined = Result<Arc<Program>, Error>;

/// One item of the report, with what only the document shows.
pub(super) struct Entry {
    pub(super) item: Item,
    pub(super) roots: Roots,
    /// A module has none.
    pub(super) programs: BTreeMap<Platform, Examined>,
}

pub(super) struct Examiner<'a> {
    acquirer: &'a Acquirer<'a>,
    cache: &'a Cache,
    slots: Semaphore,
    /// By the package's digest and the program's name. The same zip may be in several versions or registries.
    programs: Memo<(Digest, Option<String>), Examined>,
}

impl Entry {
    pub(super) fn of(item: Item, roots: Roots) -> Self {
        Self { item, roots, programs: BTreeMap::new() }
    }

    /// The first error is the one that is reported, unless a later one is about integrity.
    fn failed(mut self, error: Error) -> Self {
        if self.item.error.as_ref().is_none_or(|first| error.is_integrity() && !first.is_integrity()) {
            self.item = self.item.with_error(error.with_remedy(Remedy::PublishAgain));
        }
        self
    }
}

impl<'a> Examiner<'a> {
    pub(super) fn new(acquirer: &'a Acquirer<'a>, cache: &'a Cache) -> Self {
        Self { acquirer, cache, slots: Semaphore::new(MAX_OPEN_PACKAGES), programs: Memo::default() }
    }

    pub(super) async fn examine(&self, task: &Task, mut entry: Entry) -> Entry {
        let (stored, candidate) = match Box::pin(self.read(task)).await {
            Ok(read) => read,
            Err(error) => return entry.failed(error),
        };
        entry.item = candidate.release.describe(entry.item).with_placement(stored.placement(task));
        entry.item.packages.retain(|it| it.platform.as_ref().is_none_or(|platform| task.platforms.contains(platform)));
        let stem = match task.address() {
            Address::Provider(provider) => Some(format!("terraform-provider-{}", provider.type_name())),
            Address::Tofu => None,
            Address::Module(_) | Address::Git(_) => {
                return candidate.found.check_complete().err().into_iter().fold(entry, Entry::failed);
            }
        };
        let packages =
            stored.artifact.packages.iter().filter(|(platform, it)| it.complete && task.platforms.contains(platform));
        let programs = packages.filter_map(|(platform, package)| Some((platform, package.zip.as_ref()?))).map(
            async |(platform, zip)| {
                (platform.clone(), self.program(&stored, zip, task.label(platform), stem.clone()).await)
            },
        );
        entry.programs = join_all(programs).await.into_iter().collect();
        entry.item.warnings.extend(not_examined(&entry.programs));
        let mut errors: Vec<_> = entry.programs.values().filter_map(|program| program.clone().err()).collect();
        match candidate.found.check_complete().and_then(|()| candidate.found.check_platforms(task, &candidate.release))
        {
            Ok(warnings) => entry.item.warnings.extend(warnings),
            Err(error) => errors.push(error),
        }
        errors.into_iter().fold(entry, Entry::failed)
    }

    /// The packages of a network or filesystem mirror are staged first.
    async fn read(&self, task: &Task) -> Result<(Stored, Candidate), Error> {
        let found: Found = self.acquirer.find(task, &task.platforms).await?;
        let candidate = Candidate::check(task, found, &task.rules.only_pinned_keys()).await?;
        Ok((self.acquirer.download(task, &candidate, &Platforms::All, None).await?.0, candidate))
    }

    /// `stem` is `None` for tofu itself.
    async fn program(&self, stored: &Stored, package: &Descriptor, name: String, stem: Option<String>) -> Examined {
        let key = (package.digest, stem.clone());
        let read = async {
            let _slot = self.slots.acquire().await;
            let file =
                self.cache.download_again(&*stored.repository, package, &name).await.map_err(|error| match error {
                    Error::Store(damage @ oci::Error::Damaged { .. }) => Integrity::DamagedStore(damage).into(),
                    other => other,
                })?;
            oci::blocking(move || {
                let program = stem.map_or_else(|| Program::in_tarball(&file), |stem| Program::in_zip(&file, &stem));
                Ok(Arc::new(program.map_err(|error| Unusable::UnreadableProgram { name, reason: error.to_string() })?))
            })
            .await
        };
        self.programs.get(key, read).await
    }
}

fn not_examined(programs: &BTreeMap<Platform, Examined>) -> Vec<String> {
    let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (platform, program) in programs {
        if let Some(reason) = program.as_ref().ok().and_then(|program| program.why_not_examined()) {
            by_reason.entry(reason).or_default().push(platform);
        }
    }
    let warning = |(reason, platforms)| {
        format!("not examined{}: {reason}, so a scan cannot find anything in it", for_platforms(platforms))
    };
    by_reason.into_iter().map(warning).collect()
}

//! Reads one version from the store, with the program in each of its packages.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use model::{Address, Platform, Platforms};
use oci::{Access, Descriptor, Digest, Memo};
use package::Program;
use tokio::sync::Semaphore;

use crate::acquire::{Acquirer, Candidate, Stored, StoredIn, Task, check_reviewed};
use crate::cache::Cache;
use crate::commands::pipeline;
use crate::context::Context;
use crate::error::{Error, Remedy, Unusable};
use crate::report::Item;
use crate::resolve::Roots;
use crate::sources::Source;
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
    /// Whether all its packages are described, which they can be even if the item has failed.
    pub(super) is_whole: bool,
}

pub(super) struct Examiner<'a> {
    context: &'a Context,
    source: &'a Source,
    cache: &'a Cache,
    slots: Semaphore,
    /// By the package's digest and the program's name. The same zip may be in several versions or registries.
    programs: Memo<(Digest, Option<String>), Examined>,
}

impl Entry {
    pub(super) fn of(item: Item, roots: Roots) -> Self {
        Self { item, roots, programs: BTreeMap::new(), is_whole: false }
    }

    /// The first error is the one that is reported, unless a later one is about integrity.
    fn fail(&mut self, error: Error) {
        if self.item.error.as_ref().is_none_or(|first| error.is_integrity() && !first.is_integrity()) {
            self.item = self.item.clone().with_error(error.with_remedy(Remedy::PublishAgain));
        }
    }
}

impl<'a> Examiner<'a> {
    pub(super) fn new(context: &'a Context, source: &'a Source, cache: &'a Cache) -> Self {
        Self { context, source, cache, slots: Semaphore::new(MAX_OPEN_PACKAGES), programs: Memo::default() }
    }

    pub(super) async fn examine(&self, task: &Task, mut entry: Entry) -> Entry {
        // The packages of a network or filesystem mirror are staged, in a folder that lasts only for this version.
        let own_cache = self.source.store().is_none().then(|| pipeline::cache(self.context, Access::Pull));
        match Box::pin(self.describe(task, &mut entry, own_cache.as_ref().unwrap_or(self.cache))).await {
            Ok(()) => entry.is_whole = true,
            Err(error) => entry.fail(error),
        }
        entry
    }

    /// A version that is not signed as the settings require fails, but is still described.
    async fn describe(&self, task: &Task, entry: &mut Entry, cache: &Cache) -> Result<(), Error> {
        let acquirer = Acquirer::new(self.context, cache, self.source, None);
        let candidate =
            Candidate::check(task, acquirer.find(task, &task.platforms).await?, &task.rules.lenient()).await?;
        let release = candidate.found.release(task, &task.rules).await.map_err(|error| entry.fail(error));
        check_reviewed(Some(&acquirer), task, &candidate).await.map_err(|error| entry.fail(error)).ok();
        let (stored, _) = &acquirer.download(task, &candidate, &Platforms::All, None).await?;
        let mut placement = stored.placement(task);
        placement.packages.retain(|it| it.platform.as_ref().is_none_or(|platform| task.platforms.contains(platform)));
        entry.item =
            entry.item.clone().with_release(release.as_ref().unwrap_or(&candidate.release)).with_placement(placement);
        let stem = match task.address() {
            Address::Provider(provider) => Some(provider.file_stem()),
            Address::Tofu => None,
            _ => return candidate.found.check_complete(&Platforms::All),
        };
        let packages =
            stored.artifact.packages.iter().filter(|(platform, it)| it.complete && task.platforms.contains(platform));
        let programs = packages.filter_map(|(platform, package)| Some((platform, package.zip.as_ref()?))).map(
            async |(platform, zip)| {
                let read = self.program(cache, stored, zip, task.label(platform), stem.clone());
                (platform.clone(), self.programs.get((zip.digest, stem.clone()), read).await)
            },
        );
        entry.programs = join_all(programs).await.into_iter().collect();
        entry.item.warnings.extend(not_examined(&entry.programs).into_iter().map(Into::into));
        let errors = entry.programs.values().filter_map(|program| program.clone().err());
        errors.max_by_key(Error::is_integrity).map_or(Ok(()), Err)?;
        candidate.found.check_complete(&Platforms::All)?;
        entry
            .item
            .warnings
            .extend(candidate.found.check_platforms(task, &candidate.release)?.into_iter().map(Into::into));
        Ok(())
    }

    /// `stem` is `None` for tofu itself.
    async fn program(
        &self,
        cache: &Cache,
        stored: &Stored,
        package: &Descriptor,
        name: String,
        stem: Option<String>,
    ) -> Examined {
        let _slot = self.slots.acquire().await;
        let copy = match stored.location {
            StoredIn::Staging => None,
            _ => Some(cache.download_again(&*stored.repository, package, &name).await.map_err(Error::in_store)?),
        };
        let staged = cache.staging()?.blob_path(package.digest);
        oci::blocking(move || {
            let file = copy.as_deref().unwrap_or(&staged);
            let program = stem.map_or_else(|| Program::in_tarball(file), |stem| Program::in_zip(file, &stem));
            Ok(Arc::new(program.map_err(|error| Unusable::UnreadableProgram { name, reason: error.to_string() })?))
        })
        .await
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

//! The mirrored commits of one git repository, as a shallow repository that git can fetch from.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};
use git::{Pack, ServedRefs};
use model::{Address, GitAddress, GitVersion, Platform, Platforms, Version};
use oci::{Descriptor, ReadOnlyTarget, Recent};

use super::screen::Screen;
use crate::acquire::Candidate;
use crate::error::Error;
use crate::identity;

const CONCURRENT_READS: usize = 16;
/// Each needs a temporary file until it has been added to the pack.
const CONCURRENT_DOWNLOADS: usize = 4;

pub struct GitRepository {
    /// No commit has its history.
    pub refs: ServedRefs,
    pub(super) address: Address,
    pub(super) versions: Vec<Version>,
    repository: Arc<dyn ReadOnlyTarget>,
    /// By their IDs.
    commits: BTreeMap<String, Commit>,
}

/// A tag's commit, or why the settings refuse it.
///
/// `None` if its package is missing, as in an incremental bundle. That must not break the other refs.
pub(super) type Read = Option<Result<Commit, Error>>;

#[derive(Clone)]
pub(super) struct Commit {
    version: GitVersion,
    id: String,
    zip: Descriptor,
}

impl GitRepository {
    /// `None` if no commit of it is mirrored. `known` has the commits of tags that were just read, since one fetch
    /// takes several requests.
    pub(super) async fn read(
        repository: Arc<dyn ReadOnlyTarget>,
        address: &GitAddress,
        known: &Recent<String, Read>,
        screen: &Screen,
    ) -> Result<Option<Self>, Error> {
        let (prefix, own) = (GitVersion::tag_prefix(address), Address::from(address.clone()));
        let tags = repository.tags().await?.into_iter().filter(|tag| tag.starts_with(&prefix));
        // If the newest commit of a branch is denied, an earlier one takes its place.
        let tags = if screen.admission().bans_commits(&own) { tags.collect() } else { GitVersion::current_tags(tags) };
        let (source, home, known) = (&repository, &own, &*known.memo());
        let read =
            |tag: String| async move { known.try_get(tag.clone(), read_commit(screen, source, home, &tag)).await };
        let reads: Vec<_> = stream::iter(tags).map(read).buffered(CONCURRENT_READS).try_collect().await?;
        let (mut commits, mut refusal) = (Vec::new(), None);
        for read in reads.into_iter().flatten() {
            read.map_or_else(|error| refusal = Some(error), |commit| commits.push(commit));
        }
        // Each ref gets its greatest version, as it does when a root module is resolved.
        commits.sort_by(|a, b| b.version.cmp(&a.version));
        commits.dedup_by(|a, b| a.version.git_ref() == b.version.git_ref());
        commits.reverse();
        if commits.is_empty() {
            return refusal.map_or(Ok(None), Err);
        }
        let refs = ServedRefs::of(commits.iter().map(|it| (&it.version, &*it.id)).collect());
        let versions = commits.iter().map(|commit| commit.version.clone().into()).collect();
        let commits = commits.into_iter().map(|commit| (commit.id.clone(), commit)).collect();
        Ok(Some(Self { refs, address: own, versions, repository, commits }))
    }

    /// A pack of these commits, each of which is one of `refs`. `on_error` is told which version could not be read.
    pub(super) async fn pack(
        &self,
        commits: &[String],
        on_error: impl Fn(&Version, &Error) + Sync,
    ) -> Result<File, Error> {
        let (pack, head) = (self.refs.start_pack(commits)?, self.refs.commits[&self.refs.head].clone());
        let (wanted, on_error): (Vec<_>, _) =
            (commits.iter().filter_map(|id| self.commits.get(id).cloned()).collect(), &on_error);
        let download = |Commit { version, zip, .. }| async move {
            let file = self.repository.blob(&zip).write(oci::temporary_file()?).await.map_err(Error::from);
            file.inspect_err(|error| on_error(&version.into(), error))
        };
        let add = |mut pack: Pack, zip| oci::blocking(move || Ok(pack.add_zip(zip).map(|()| pack)?));
        let pack = stream::iter(wanted).map(download).buffered(CONCURRENT_DOWNLOADS).try_fold(pack, add).await?;
        Ok(oci::blocking(move || pack.finish(&head)).await?)
    }
}

async fn read_commit(
    screen: &Screen,
    repository: &Arc<dyn ReadOnlyTarget>,
    address: &Address,
    tag: &str,
) -> Result<Read, Error> {
    let Some(manifest) = repository.tagged(tag).await? else { return Ok(None) };
    let stated = identity::of_tag(address, tag, Some(&manifest)).filter(|(stated, _)| stated == address);
    let Some((_, version)) = stated else { return Ok(None) };
    let commit = |candidate: Arc<Candidate>| {
        let package = candidate.found.stored()?.artifact.packages.get(&Platform::ANY)?.clone();
        Some(Commit { version: version.git()?.clone(), id: package.metadata.revision?, zip: package.zip? })
    };
    match screen.tagged(repository, &screen.task(address, &version, Platforms::All), manifest).await {
        Ok(candidate) => Ok(commit(candidate).map(Ok)),
        Err(refusal @ Error::Refused(_)) => Ok(Some(Err(refusal))),
        Err(Error::Missing(_) | Error::Conflict(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

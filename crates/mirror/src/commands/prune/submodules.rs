//! Finds the git modules that have to stay because another one, which stays, has them as submodules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};
use git::{Files, Pool, Reading};
use model::{Address, Version, is_full_commit_id};
use oci::{Inventory, ReadOnlyTarget};

use crate::acquire::{Found, Stored, Task};
use crate::config::Config;
use crate::error::Error;
use crate::identity;

const CONCURRENT_READS: usize = 8;

/// Those of the `unselected` tags that any other git module needs at any depth, whether or not the set has its repository.
///
/// The error has the version that cannot be read.
pub(super) async fn still_needed(
    config: &Config,
    repository: &Arc<dyn ReadOnlyTarget>,
    inventory: &Inventory,
    unselected: &BTreeMap<String, (Address, Version)>,
) -> Result<BTreeSet<String>, (Address, Version, Error)> {
    // A submodule's ref is its commit's ID. Its URL may be relative, so any repository with that commit counts.
    let commit_of =
        |version: &Version| Some(version.git()?.git_ref().name().to_owned()).filter(|it| is_full_commit_id(it));
    let mut doubtful: BTreeMap<_, _> =
        unselected.iter().filter_map(|(tag, (_, version))| Some((tag, commit_of(version)?))).collect();
    let (pool, mut needed) = (&Pool::default(), BTreeSet::new());
    let mut unread: Vec<_> = inventory.tagged().keys().filter(|tag| !unselected.contains_key(*tag)).collect();
    while !unread.is_empty() && !doubtful.is_empty() {
        let read = async |tag: &String| {
            let manifest = &inventory.tagged()[tag];
            let own = identity::read(manifest).and_then(|(address, _)| identity::of_tag(&address, tag, Some(manifest)));
            let Some((address, version)) = own.filter(|(address, _)| address.is_git()) else {
                return Ok(BTreeSet::new());
            };
            let commits = async {
                let task = Task::new(config, &address, &version, false);
                let found = Found::of_tagged(&task, repository.clone(), manifest.clone()).await?;
                let Some(commit) = found.stored().and_then(Stored::commit) else { return Ok(BTreeSet::new()) };
                Ok(Files::open(pool, commit, Reading::Parts).await?.submodules().into_values().collect())
            };
            commits.await.map_err(|error| (address, version, error))
        };
        let commits: BTreeSet<String> = stream::iter(unread).map(read).buffered(CONCURRENT_READS).try_concat().await?;
        unread = doubtful.extract_if(.., |_, commit| commits.contains(commit)).map(|(tag, _)| tag).collect();
        needed.extend(unread.iter().map(|tag| (*tag).clone()));
    }
    Ok(needed)
}

//! Compares a release with the lock entries that selected it, with as few downloads as possible.

use model::Platforms;

use super::acquirer::Acquirer;
use super::task::Task;
use crate::artifact::Metadata;
use crate::error::Error;
use crate::text::lock_command;
use crate::trust::{Locked, Release};

/// `known` are the packages that are published or staged. Returns warnings.
///
/// An entry with only `h1:` hashes may be for a platform that is not mirrored, which only that platform's zip can show.
pub(crate) async fn check_locks(
    acquirer: &Acquirer<'_>,
    task: &Task,
    release: &Release,
    mut known: Vec<Metadata>,
    may_download: bool,
) -> Result<Vec<String>, Error> {
    let matches = |lock: Locked<'_>, known: &[Metadata]| {
        lock.matches(release, &known.iter().flat_map(Metadata::all_hashes).collect::<Vec<_>>())
    };
    let (config, mut warnings) = (acquirer.config, Vec::new());
    for lock in task.locks() {
        if matches(lock, &known) {
            continue;
        }
        if lock.has_zh() || all_are_hashed(release, &known) {
            return Err(lock.conflict());
        }
        if !may_download {
            warnings.push(format!(
                "{} has only `h1:` hashes, and none is for a mirrored platform; run `{}`",
                lock.place(),
                lock_command(config.lock_for(config.programs()[0]))
            ));
            continue;
        }
        let all = acquirer.candidate(task, &Platforms::All).await?;
        let mut platforms = all.found.metadata().into_keys();
        while !matches(lock, &known) {
            let next = Platforms::Only([platforms.next().ok_or_else(|| lock.conflict())?].into());
            let (stored, _) = Box::pin(acquirer.download(task, &all, &next, None)).await?;
            known.extend(stored.artifact.metadata().into_values());
        }
    }
    Ok(warnings)
}

/// Whether the `h1:` hash of every zip of the release is known.
fn all_are_hashed(release: &Release, known: &[Metadata]) -> bool {
    let is_hashed = |digest| known.iter().any(|package| package.digest == Some(digest) && package.hashes.is_some());
    release.zips().map(|(_, digest)| digest).chain(known.iter().filter_map(|package| package.digest)).all(is_hashed)
}

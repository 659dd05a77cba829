//! Finds the nearest copy of a version that is good enough: in the destination, in the cache, or at the source.

use std::collections::BTreeSet;

use model::{Platform, Platforms};
use package::{Build, Signature};

use super::acquirer::Acquirer;
use super::age;
use super::candidate::Candidate;
use super::found::{Stored, StoredIn};
use super::repacked::{differs_only_in_modes, without_published_folders};
use super::reviewed::check_reviewed;
use super::task::Task;
use crate::artifact::{Artifact, Metadata, known};
use crate::error::{Conflict, Error};
use crate::sources::Offer;

/// The cached copy is good enough, so a run without access to the origin must not wait for every retry.
const RENEWAL_WAIT: std::time::Duration = std::time::Duration::from_secs(3);

/// `published` is what the destination has. No zip is downloaded, but files are packed, since that gives their digest.
pub(crate) async fn locate(
    acquirer: &Acquirer<'_>,
    task: &Task,
    published: Option<&Stored>,
) -> Result<Candidate, Error> {
    if acquirer.source.store().is_some() {
        return acquirer.candidate(task, &task.platforms).await;
    }
    match Box::pin(for_upstream(acquirer, task, published)).await {
        Err(error) if !error.is_integrity() => Box::pin(acquirer.kept_in_mirror(task)).await.ok_or(error),
        outcome => outcome,
    }
}

async fn for_upstream(acquirer: &Acquirer<'_>, task: &Task, published: Option<&Stored>) -> Result<Candidate, Error> {
    let artifact = published.map(|published| &published.artifact);
    let (missing, complete) = match (missing(&task.platforms, artifact), in_destination(task, published).await?) {
        (None, Some(complete)) => return Ok(complete),
        unfinished => unfinished,
    };
    let asked = to_ask(missing, artifact);
    let cached = match (in_cache(acquirer, task, artifact, &asked).await?, &asked) {
        (Some(cached), Platforms::Only(asked)) if asked.is_subset(&cached.available) => {
            return Ok(Box::pin(with_renewed_key(acquirer, task, &cached, asked)).await.unwrap_or(cached));
        }
        (cached, _) => cached,
    };
    let mut offered = acquirer.candidate(task, &asked).await.map(|it| without_published_folders(it, artifact));
    if let Ok(offered) = &mut offered {
        // Every new package from an origin passes here, whatever selected its version.
        Box::pin(age::check_offer(acquirer, task, &mut offered.found, artifact)).await?;
    }
    match (offered, complete) {
        // The source has none of the missing platforms, so the destination stays as it is.
        (Ok(offered), Some(complete)) if offered.found.metadata().is_empty() => {
            Ok(Candidate { available: offered.available, warnings: offered.warnings, ..complete })
        }
        (Ok(offered), complete) if offered.found.offer().is_some_and(Offer::needs_packing) => {
            // It is cached at once, so that the download is not repeated even if the version is never published.
            let packed = acquirer.download_and_save(task, offered).await?;
            // Only a folder's modes depend on this machine.
            if let Some(complete) = complete.filter(|_| !acquirer.source.is_origin())
                && let Some(warning) = Box::pin(differs_only_in_modes(acquirer, task, &packed, &complete)).await?
            {
                return Ok(Candidate { warnings: vec![warning], ..complete });
            }
            Ok(packed)
        }
        // The origin may have been asked only in case the publisher has added platforms since.
        (Err(error), complete) if !error.is_integrity() && acquirer.source.is_origin() => {
            let warnings = vec![format!("could not ask the origin registry for the missing platforms: {error}")];
            let enough = complete.into_iter().chain(cached).find(|candidate| candidate.has_all_built(&asked));
            enough.map(|candidate| Candidate { warnings, ..candidate }).ok_or(error)
        }
        (outcome, _) => outcome,
    }
}

/// Whether the destination or the cache has the version, so that [`locate`] need not ask its origin.
pub(crate) async fn is_mirrored(acquirer: &Acquirer<'_>, task: &Task) -> bool {
    let is_complete = |stored: Result<Option<Stored>, Error>| {
        stored.ok().flatten().is_some_and(|stored| missing(&task.platforms, Some(&stored.artifact)).is_none())
    };
    acquirer.source.is_origin()
        && (is_complete(acquirer.published_before(task).await) || is_complete(acquirer.cached(task).await))
}

/// Fails if the origin's content is no longer what an earlier run mirrored. Only a changed revision causes a download.
pub(crate) async fn recheck(acquirer: &Acquirer<'_>, task: &Task, mirrored: &Stored) -> Result<(), Error> {
    let before = mirrored.artifact.metadata();
    let is_from_earlier_run = matches!(mirrored.location, StoredIn::Destination | StoredIn::Cache);
    if !is_from_earlier_run || before.values().all(|metadata| metadata.revision.is_none()) {
        return Ok(());
    }
    let offered = acquirer.candidate(task, &task.platforms).await?;
    let has_moved = |(platform, now): (&Platform, &Metadata)| {
        now.revision.is_some() && before.get(platform).is_some_and(|before| before.revision != now.revision)
    };
    if !offered.found.metadata().iter().any(has_moved) {
        return Ok(());
    }
    let Candidate { found, release, .. } = acquirer.download_all(task, offered).await?;
    let Some((platform, digest)) = mirrored.artifact.first_changed(&release, &found.metadata()) else { return Ok(()) };
    Err(Conflict::ChangedAtOrigin { reference: mirrored.artifact.reference(), platform, digest }.into())
}

/// The published version if it is complete, unless the rules require a signature that only the source can supply.
async fn in_destination(task: &Task, published: Option<&Stored>) -> Result<Option<Candidate>, Error> {
    let Some(published) = published.filter(|it| it.artifact.incomplete().is_empty()) else { return Ok(None) };
    match Candidate::check(task, published.clone().into(), &task.rules.only_pinned_keys()).await {
        Err(error) if published.artifact.has_key() => Err(error),
        Ok(candidate) if candidate.release.signature() > Some(Signature::None) || !task.rules.need_a_signer() => {
            Ok(Some(candidate))
        }
        _ => Ok(None),
    }
}

/// The cached version, if it still agrees with the rules, the lock files and the destination.
async fn in_cache(
    acquirer: &Acquirer<'_>,
    task: &Task,
    published: Option<&Artifact>,
    asked: &Platforms,
) -> Result<Option<Candidate>, Error> {
    // The origin may have a key by now for a release that was cached without one.
    let cached = acquirer.cached(task).await?.filter(|it| it.artifact.has_key() || !task.rules.has_signatures);
    let Some(cached) = cached.filter(|it| age::is_old_enough(acquirer, task, &it.artifact, published)) else {
        return Ok(None);
    };
    // The program that cached a zip may have checked it less strictly.
    if task.kind.has_h1_hashes() && Box::pin(acquirer.check_zips(task, &cached, asked)).await.is_err() {
        return Ok(None);
    }
    let Ok(candidate) = Candidate::check(task, cached.into(), &task.rules).await else { return Ok(None) };
    let (release, packages) = (&candidate.release, candidate.found.metadata());

    let agrees = task.locks().all(|lock| lock.compare(release, &known(packages.values())) == Build::Same)
        && published.is_none_or(|published| published.first_changed(release, &packages).is_none());
    let agrees = agrees && check_reviewed(Some(acquirer), task, &candidate).await.is_ok();
    Ok(agrees.then_some(candidate))
}

/// The origin's offer of the same packages, if the cached copy of the key has expired and the origin's has not.
async fn with_renewed_key(
    acquirer: &Acquirer<'_>,
    task: &Task,
    cached: &Candidate,
    asked: &BTreeSet<Platform>,
) -> Option<Candidate> {
    let stored = cached.found.stored().filter(|_| cached.release.has_expired())?;
    let platforms = Platforms::Only(asked.clone());
    let offered = tokio::time::timeout(RENEWAL_WAIT, acquirer.candidate(task, &platforms)).await.ok()?.ok()?;
    let (release, packages) = (&offered.release, offered.found.metadata());
    let is_same = release.signer() == cached.release.signer()
        && packages.keys().eq(asked)
        && stored.artifact.first_changed(release, &packages).is_none();
    (is_same && !release.has_expired()).then_some(offered)
}

/// The platforms that `published` needs from somewhere else, if any.
fn missing(wanted: &Platforms, published: Option<&Artifact>) -> Option<Platforms> {
    let (Platforms::Only(wanted), Some(published)) = (wanted, published) else { return Some(wanted.clone()) };
    let missing = &(wanted - &published.complete()) | &published.incomplete();
    (!missing.is_empty()).then_some(Platforms::Only(missing))
}

/// Whether the destination has a package for every platform of the task.
pub(crate) fn is_complete(task: &Task, published: Option<&Stored>) -> bool {
    missing(&task.platforms, published.map(|it| &it.artifact)).is_none()
}

/// The missing platforms, and those that were published without a signature, which only the source can confirm.
fn to_ask(missing: Option<Platforms>, published: Option<&Artifact>) -> Platforms {
    let unsigned = published.filter(|it| !it.has_key()).into_iter().flat_map(|it| it.packages.keys().cloned());
    match missing {
        Some(Platforms::All) => Platforms::All,
        Some(Platforms::Only(missing)) => Platforms::Only(unsigned.chain(missing).collect()),
        None => Platforms::Only(unsigned.collect()),
    }
}

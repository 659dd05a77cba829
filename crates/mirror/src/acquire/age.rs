//! Judges a release by `minimum_age`, without downloading a package.

use std::time::SystemTime;

use futures::future::try_join_all;
use model::{MinimumAge, Platform, Platforms};

use super::acquirer::Acquirer;
use super::found::Found;
use super::task::Task;
use crate::artifact::{Artifact, Metadata};
use crate::error::{Error, Objection};

/// Fails if the version would be new to the destination, and is too young.
pub(crate) async fn check_age(acquirer: &Acquirer<'_>, task: &Task) -> Result<(), Error> {
    let Some(destination) = acquirer.destination.filter(|_| task.minimum_age.is_some()) else { return Ok(()) };
    if acquirer.received.has_version(task)
        || destination.repository(&task.address()).await?.resolve(&task.version.tag()).await?.is_some()
    {
        return Ok(());
    }
    let cached = acquirer.cached(task).await?.map(|cached| cached.artifact);
    let has_all =
        |cached: &&Artifact| matches!(&task.platforms, Platforms::Only(all) if all.is_subset(&cached.complete()));
    if cached.as_ref().filter(has_all).is_some_and(|cached| is_old_enough(acquirer, task, cached, None)) {
        return Ok(());
    }
    check_offer(acquirer, task, &mut acquirer.find(task, &task.platforms).await?, None).await
}

/// Dates the offered packages that `published` does not have, and fails if any is too young.
pub(super) async fn check_offer(
    acquirer: &Acquirer<'_>,
    task: &Task,
    found: &mut Found,
    published: Option<&Artifact>,
) -> Result<(), Error> {
    let (Some(rule), Found::Offered(offer)) = (&task.minimum_age, found) else { return Ok(()) };
    let new =
        offer.packages.iter_mut().filter(|(platform, it)| is_new(acquirer, task, platform, &it.metadata, published));
    let dated = try_join_all(new.map(async |(_, offered)| {
        offered.metadata.provenance = acquirer.downloader.provenance(&task.address(), offered).await?;
        Ok::<_, Error>(&offered.metadata)
    }));
    Ok(judge(rule, &dated.await?)?)
}

/// Judges by the dates that were noted at the download, so that a warm cache admits no more than an empty one.
pub(super) fn is_old_enough(
    acquirer: &Acquirer<'_>,
    task: &Task,
    cached: &Artifact,
    published: Option<&Artifact>,
) -> bool {
    let new = cached.packages.iter().filter(|(platform, it)| is_new(acquirer, task, platform, &it.metadata, published));
    let new: Vec<_> = new.map(|(_, package)| &package.metadata).collect();
    task.minimum_age.as_ref().is_none_or(|rule| judge(rule, &new).is_ok())
}

fn is_new(
    acquirer: &Acquirer<'_>,
    task: &Task,
    platform: &Platform,
    package: &Metadata,
    published: Option<&Artifact>,
) -> bool {
    published.is_none_or(|published| !published.packages.contains_key(platform))
        && !acquirer.received.has_package(task, package)
}

fn judge(rule: &MinimumAge, packages: &[&Metadata]) -> Result<(), Objection> {
    let dates: Option<Vec<_>> = packages.iter().map(|package| package.released_at()).collect();
    match dates.ok_or_else(|| Objection::Undated(rule.clone()))?.into_iter().max() {
        Some(released_at) if rule.admits_at(released_at) > SystemTime::now() => {
            Err(Objection::TooYoung { rule: rule.clone(), released_at })
        }
        _ => Ok(()),
    }
}

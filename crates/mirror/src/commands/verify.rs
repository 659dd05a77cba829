//! `verify`: reads each version as tofu would, and checks its signature and its packages again.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::TryStreamExt;
use git::Files;
use logins::Side;
use model::{Address, Platform, Platforms, StoreLocation, Version};
use oci::Access;
use package::{Release, Rules};

use super::pipeline;
use crate::acquire::{Acquirer, Candidate, Found, Stored, StoredIn, Task, check_reviewed};
use crate::artifact::{Artifact, Metadata, known};
use crate::cache::Cache;
use crate::context::Context;
use crate::error::{Conflict, Error, Missing, Remedy};
use crate::report::{Item, Report, Status};
use crate::resolve::{Resolution, Resolver, Selected, Selection};
use crate::scheduler::Slot;
use crate::sources::{Offer, Source, Store};

#[derive(Clone, Copy, Debug)]
pub struct VerifyOptions {
    /// Reads every zip, and checks its digest and its `h1:` hash.
    pub deep: bool,
    /// Compares each version with its origin.
    pub upstream: bool,
}

struct Verifier<'a> {
    mirror: &'a Acquirer<'a>,
    origin: Option<Acquirer<'a>>,
    cache: &'a Cache,
    deep: bool,
}

pub async fn verify(context: &Context, from: &StoreLocation, options: VerifyOptions) -> Result<Report, Error> {
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Pull));
    let origin = options.upstream.then(|| Source::open(context, None, Side::OnlyRegistry)).transpose()?;
    let mirror = &Acquirer::new(context, &cache, &source, None);
    let resolver = Resolver::new(context, mirror);
    let mut set = Resolution::of_set(context, &source).await?;
    let mut failures = resolver.follow_set(&mut set).await?;
    if let Some(store) = source.store() {
        let providers =
            set.providers().into_iter().map(Address::from).filter(|address| context.config.in_shard(address));
        let providers = providers.filter(|address| context.config.settings.admission.check_address(address).is_ok());
        let checks = providers.map(async |address| (check_tags(store, &address).await, address));
        for (outcome, address) in context.scheduler.run(checks).await {
            match outcome {
                Ok(warnings) => warnings.iter().for_each(|warning| context.events.warn(warning)),
                Err(error) => {
                    set.forget(&address);
                    failures.push(Item::failure(address, None, error));
                }
            }
        }
    }
    let selection = resolver.select(&mut set, failures).await?;
    let origin = origin.as_ref().map(|origin| Acquirer::new(context, &cache, origin, None));
    let verifier = Verifier { mirror, origin, cache: &cache, deep: options.deep };
    let Selection { versions, failures } = selection;
    let work = async |selected, slot: &Slot| {
        if options.deep || options.upstream || source.store().is_none() {
            slot.start_transfer().await;
        }
        verifier.item(selected).await
    };
    Ok(context.scheduler.report(failures, versions.iter(), work).await)
}

/// tofu lists the tags even for a locked version, and reads a tag like `1.2` as a version that it then cannot fetch.
async fn check_tags(store: &Store, address: &Address) -> Result<Vec<String>, Error> {
    let repository = store.repository(address).await?;
    let (name, tags) = (repository.name(), repository.tags().await?);
    let versions = tags.iter().filter_map(|tag| Some((tag, Version::listed_as(tag)?)));
    let misread = versions.filter(|(tag, version)| **tag != version.tag() && !tags.contains(&version.tag()));
    let warning = |(tag, version)| {
        format!("tofu reads `{name}:{tag}` as version {version}, and then fails to fetch it; remove that tag")
    };
    Ok(misread.map(warning).collect())
}

impl Verifier<'_> {
    async fn item(&self, selected: &Selected) -> Item {
        let (task, item) = (&selected.task, selected.item(Status::Ok));
        let stored = match Box::pin(self.read(selected)).await {
            Ok(stored) => stored,
            Err(error) => return item.with_error(explain(error)),
        };
        let item = item.with_placement(stored.placement(task));
        match Box::pin(self.release(task, &stored.artifact)).await {
            Ok((release, warnings)) => {
                let outcome = Box::pin(self.check(task, stored, &release)).await.map_err(explain);
                item.with_release(&release).with_warnings([warnings, release.warnings()].concat()).with_outcome(outcome)
            }
            Err(error) => item.with_error(explain(error)),
        }
    }

    /// A network or filesystem mirror has no manifests, so only its zips can be verified.
    async fn read(&self, Selected { task, located, .. }: &Selected) -> Result<Stored, Error> {
        let known = located.as_ref().and_then(|it| it.found.stored()).filter(|it| it.location == StoredIn::Source);
        if let Some(stored) = known {
            return Ok(stored.clone());
        }
        match self.mirror.find(task, &task.platforms).await? {
            Found::Stored(stored) => Ok(*stored),
            offered @ Found::Offered(_) => {
                let candidate = Candidate::check(task, offered, &task.rules).await?;
                Ok(self.mirror.download(task, &candidate, &Platforms::All, None).await?.0)
            }
        }
    }

    /// The origin's release if that is asked for and still exists, or else the embedded one. Also returns warnings.
    async fn release(&self, task: &Task, artifact: &Artifact) -> Result<(Release, Vec<String>), Error> {
        // The origin can confirm an artifact that has no key of its own, or whose key it has renewed since.
        let embedded = Rules { require_signature: false, ..task.rules.clone() };
        let rules = match &self.origin {
            Some(_) if !artifact.has_key() => task.rules.lenient(),
            Some(_) => Rules { reject_expired: false, ..embedded.clone() },
            None => embedded.clone(),
        };
        let mirrored = artifact.release(&rules).await?;
        let Some(origin) = &self.origin else { return Ok((mirrored, Vec::new())) };
        let withdrawn = async |reason: String| {
            let release = if mirrored.has_expired() { artifact.release(&embedded).await? } else { mirrored.clone() };
            Ok((release, vec![format!("it is withdrawn, so the mirror's copy cannot be rebuilt: {reason}")]))
        };
        let Candidate { found, release, mut warnings, .. } = match at_origin(origin, task, artifact).await {
            Ok(current) if !current.found.metadata().is_empty() => current,
            Ok(_) => return withdrawn("the origin no longer has its packages".to_owned()).await,
            Err(Error::Missing(reason)) if !matches!(*reason, Missing::Git(git::Error::NoProgram(_))) => {
                return withdrawn(reason.to_string()).await;
            }
            Err(error) => return Err(error),
        };
        let current = found.metadata();
        let commit =
            |packages: &BTreeMap<_, Metadata>| task.kind.commit(packages.get(&Platform::ANY)?).map(str::to_owned);
        if let Some((mirrored, current)) = commit(&artifact.metadata()).zip(commit(&current))
            && mirrored != current
        {
            return Err(Conflict::MovedGitTag { mirrored, current }.into());
        }
        if let Some(git) = task.version.git_branch()
            && let Ok(target) = origin.commits().target(&git.git_ref().pinned()).await
            && git.head().is_some_and(|head| !head.is_at(&target.commit))
        {
            warnings.push(format!("the branch is now at {:.12}; publish again to mirror that commit", target.commit));
        }
        if let Some((platform, digest)) = artifact.first_changed(&release, &current) {
            return Err(Conflict::ChangedAtOrigin { reference: artifact.reference(), platform, digest }.into());
        }
        let gone = artifact.digests().filter(|(platform, _)| !current.contains_key(platform));
        warnings.extend(gone.map(|(platform, _)| format!("the origin no longer offers its package for {platform}")));
        if let Some(old) = mirrored.signer().filter(|old| release.signer() != Some(old)) {
            let new = release.signer().unwrap_or("no key");
            warnings.push(format!(
                "the signing key has changed: the origin's signature is by {new}, and the mirror's by {old}"
            ));
        }
        Ok((release, warnings))
    }

    async fn check(&self, task: &Task, stored: Stored, release: &Release) -> Result<Vec<String>, Error> {
        release.check_rules(&task.rules)?;
        let packages = known(stored.artifact.metadata().values());
        // Without a checksum list, an `h1:` hash may be for a platform that is not mirrored.
        task.locks()
            .filter(|lock| lock.has_zh() || release.has_list())
            .try_for_each(|lock| lock.check(release, &packages))?;
        for (platform, package) in stored.artifact.packages.iter().filter(|(_, package)| self.deep && package.complete)
        {
            let Some(zip) = &package.zip else { continue };
            if task.kind.has_h1_hashes() {
                let hashes = self.cache.hash_again(&*stored.repository, zip, &task.label(platform)).await?;
                stored.artifact.check_recorded_hashes(platform, &hashes)?;
            } else if let Some(commit) = stored.commit() {
                Files::check(commit).await?;
            } else {
                // Reading a blob checks its digest.
                stored.repository.blob(zip).open(0).try_for_each(async |_| Ok(())).await?;
            }
        }
        let found = Found::from(stored);
        found.check_complete(&Platforms::All)?;
        let warnings = found.check_platforms(task, release)?;
        let candidate = Candidate { found, release: release.clone(), available: BTreeSet::new(), warnings };
        check_reviewed(Some(self.mirror), task, &candidate).await?;
        Ok(candidate.warnings)
    }
}

/// What the origin now has for the platforms of `artifact`, with the digest of each package.
async fn at_origin(origin: &Acquirer<'_>, task: &Task, artifact: &Artifact) -> Result<Candidate, Error> {
    let offered = origin.candidate(task, &Platforms::Only(artifact.packages.keys().cloned().collect())).await?;
    if offered.found.offer().is_some_and(Offer::needs_packing) {
        origin.download_all(task, offered).await
    } else {
        Ok(offered)
    }
}

fn explain(error: Error) -> Error {
    error.in_store().with_remedy(Remedy::PublishAgain)
}

//! Asks [`installable`] for a server's clients, even if they ask by tag or by digest.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::stream::{self, StreamExt, TryStreamExt};
use model::{Address, Admission, Forbidden, Platforms, Version};
use oci::{Descriptor, Digest, Manifest, ReadOnlyTarget, Recent};

use crate::acquire::{Candidate, Found, Stored, Task};
use crate::config::Config;
use crate::error::Error;
use crate::identity::{self, holds_git_modules, owner};
use crate::installable::installable;
use crate::kinds;
use crate::project_lock::Lock;
use crate::sources::Store;

const LIFETIME: Duration = Duration::from_mins(1);
const CONCURRENT_READS: usize = 8;

/// For a request that names no platform.
pub(super) const ANY_PACKAGES: Platforms = Platforms::Only(BTreeSet::new());

type Repository = Arc<dyn ReadOnlyTarget>;

pub(super) struct Screen {
    pub(super) config: Config,
    /// The tagged manifests that have passed, which a client may ask for again by digest.
    manifests: Recent<(Address, Version, Digest), ()>,
    /// The manifests and packages of the versions that have passed, so that a download needs no search. They never
    /// expire, since neither they nor the settings change.
    passed: Mutex<HashSet<(Address, Digest)>>,
    /// Whether each tag passes, where only its manifest shows that.
    tags: Recent<(Address, String), bool>,
    /// The tags that are versions, newest first.
    version_tags: Recent<Address, Arc<[String]>>,
    /// What each tag refers to.
    trees: Recent<(Address, String), Arc<HashSet<Digest>>>,
}

impl Screen {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            manifests: Recent::new(LIFETIME),
            passed: Mutex::default(),
            tags: Recent::new(LIFETIME),
            version_tags: Recent::new(LIFETIME),
            trees: Recent::new(LIFETIME),
        }
    }

    pub(super) fn admission(&self) -> &Admission {
        &self.config.settings.admission
    }

    pub(super) fn lock(&self) -> Option<&Lock> {
        self.config.lock.as_deref()
    }

    /// `address` may be the one that names the repository of git modules, or that of tofu.
    pub(super) fn check_repository(&self, address: &Address) -> Result<(), Forbidden> {
        if holds_git_modules(address) && !address.is_git() {
            Ok(())
        } else {
            self.admission().check_address(&owner(address))
        }
    }

    pub(super) async fn version(&self, store: &Store, task: &Task) -> Result<Arc<Candidate>, Error> {
        self.ask(task, Found::in_store(task, store)).await
    }

    /// Like [`Screen::version`], where the tagged manifest is at hand.
    pub(super) async fn tagged(
        &self,
        repository: &Repository,
        task: &Task,
        manifest: Manifest,
    ) -> Result<Arc<Candidate>, Error> {
        self.ask(task, Found::of_tagged(task, repository.clone(), manifest)).await
    }

    pub(super) fn task(&self, address: &Address, version: &Version, platforms: Platforms) -> Task {
        let task = Task::new(&self.config, address, version, false);
        // Only `install` asks for tofu itself, and it pins the key by its own settings.
        let has_no_rules = *address == Address::Tofu && self.config.settings.tofu.is_none();
        Task { platforms, rules: if has_no_rules { task.rules.lenient() } else { task.rules.clone() }, ..task }
    }

    async fn ask(
        &self,
        task: &Task,
        find: impl Future<Output = Result<Found, Error>>,
    ) -> Result<Arc<Candidate>, Error> {
        let candidate = installable(self.admission(), task, find).await.into_result()?;
        if let Some(Stored { artifact, .. }) = candidate.found.stored() {
            let digests = artifact.manifest.digests().chain(artifact.digests().map(|(_, digest)| digest));
            self.passed.lock().unwrap().extend(digests.map(|digest| (task.address().home(), digest)));
        }
        Ok(candidate)
    }

    /// A manifest may be asked for by its digest, or by another tag, so what it says of itself counts too.
    pub(super) async fn check_manifest(
        &self,
        repository: &Repository,
        home: &Address,
        reference: &str,
        manifest: &Manifest,
    ) -> Result<(), Error> {
        self.check_tag(home, reference)?;
        let known = identity::of_tag(home, reference, Some(manifest)).or_else(|| identity::read(manifest));
        let Some((address, version)) = known else { return Ok(()) };
        let task = self.task(&address, &version, ANY_PACKAGES);
        let ask = async { self.tagged(repository, &task, manifest.clone()).await.map(drop) };
        self.manifests.memo().try_get((address, version, manifest.digest()), ask).await
    }

    /// The tags that `allow`, `deny` and `tofumirror.lock` admit.
    pub(super) async fn tags(&self, repository: &Repository, home: &Address) -> Result<Vec<String>, Error> {
        let by_manifest = holds_git_modules(home) && self.has_rules_on_manifests(home);
        let judge =
            |tag: String| async move { Ok(self.passes(repository, home, &tag, by_manifest).await?.then_some(tag)) };
        let judged = stream::iter(repository.tags().await?).map(judge).buffered(CONCURRENT_READS);
        judged.try_filter_map(async |tag| Ok(tag)).try_collect().await
    }

    /// Without `by_manifest`, only the tag's name is judged.
    async fn passes(
        &self,
        repository: &Repository,
        home: &Address,
        tag: &str,
        by_manifest: bool,
    ) -> Result<bool, Error> {
        if !by_manifest {
            return Ok(self.check_tag(home, tag).is_ok());
        }
        let read = async {
            let Some(manifest) = readable(repository.tagged(tag).await)? else { return Ok(true) };
            match self.check_manifest(repository, home, tag, &manifest).await {
                Err(error @ Error::Store(_)) if !error.is_integrity() => Err(error),
                outcome => Ok(outcome.is_ok()),
            }
        };
        self.tags.memo().try_get((home.clone(), tag.to_owned()), read).await
    }

    /// Whether only refused versions refer to this manifest or package. Two versions of a module may have the same zip.
    pub(super) async fn withholds(
        &self,
        repository: &Repository,
        home: &Address,
        digest: Digest,
    ) -> Result<bool, Error> {
        let by_manifest = self.has_rules_on_manifests(home);
        let has_rules = by_manifest || self.admission().has_bans(&owner(home));
        if !has_rules
            || digest == Descriptor::empty_config().digest
            || self.passed.lock().unwrap().contains(&(home.clone(), digest))
        {
            return Ok(false);
        }
        let tags = self.version_tags(repository, home).await?;
        let (suspect, others): (Vec<_>, _) =
            tags.iter().cloned().partition(|tag| by_manifest || self.check_tag(home, tag).is_err());
        let mut is_refused = false;
        for tags in [suspect, others] {
            // Only the tags that refer to the digest are judged, and the search ends with one that passes.
            let judge = |tag: String| async move {
                let read = async { tree(&**repository, &tag).await.map(Arc::new) };
                if !self.trees.memo().try_get((home.clone(), tag.clone()), read).await?.contains(&digest) {
                    return Ok(None);
                }
                self.passes(repository, home, &tag, by_manifest).await.map(Some)
            };
            let mut outcomes = stream::iter(tags).map(judge).buffered(CONCURRENT_READS);
            while let Some(passes) = outcomes.try_next().await? {
                if passes == Some(true) {
                    return Ok(false);
                }
                is_refused |= passes.is_some();
            }
            if !is_refused {
                break;
            }
        }
        Ok(is_refused)
    }

    /// Whether the settings may refuse a version in the repository for more than its tag shows.
    fn has_rules_on_manifests(&self, home: &Address) -> bool {
        match owner(home) {
            _ if holds_git_modules(home) => self.admission().restricts_git() || self.lock().is_some(),
            Address::Tofu => self.config.settings.tofu.is_some(),
            address if self.lock().is_some_and(|lock| address.is_module() || lock.has_signers(&address)) => true,
            address => kinds::of(&address).rules(&self.config).need_a_signer(),
        }
    }

    async fn version_tags(&self, repository: &Repository, home: &Address) -> Result<Arc<[String]>, Error> {
        let read = async {
            let mut tags = repository.tags().await?;
            // Another name for a refused version, such as `latest`, does not make it pass.
            tags.retain(|tag| holds_git_modules(home) || Version::listed_as(tag).is_some());
            tags.sort_by_cached_key(|tag| Reverse(Version::listed_as(tag)));
            Ok(tags.into())
        };
        self.version_tags.memo().try_get(home.clone(), read).await
    }

    fn check_tag(&self, home: &Address, tag: &str) -> Result<(), Error> {
        let Some(version) = Version::listed_as(tag).filter(|_| !holds_git_modules(home)) else { return Ok(()) };
        self.admission().check(&owner(home), &version, None)?;
        let lock = self.lock().filter(|lock| home.is_module() && !lock.has_module(home, &version));
        lock.map_or(Ok(()), |lock| Err(lock.not_locked()))
    }
}

/// The tag's manifest, the manifests that it lists, and their packages.
async fn tree(repository: &dyn ReadOnlyTarget, tag: &str) -> Result<HashSet<Digest>, Error> {
    let mut manifests = Vec::from_iter(readable(repository.tagged(tag).await)?);
    let mut digests: HashSet<_> = manifests.iter().flat_map(Manifest::digests).collect();
    for child in manifests.iter().flat_map(|it| it.digests().skip(1)).collect::<Vec<_>>() {
        manifests.extend(readable(repository.manifest(child).await)?);
    }
    digests.extend(manifests.iter().flat_map(|manifest| manifest.document().layers()).map(|layer| layer.digest));
    Ok(digests)
}

/// One damaged version must not stop the others from being served.
fn readable(outcome: Result<Option<Manifest>, oci::Error>) -> Result<Option<Manifest>, Error> {
    match outcome {
        Err(oci::Error::Invalid { .. } | oci::Error::Damaged { .. } | oci::Error::Missing { .. }) => Ok(None),
        outcome => Ok(outcome?),
    }
}

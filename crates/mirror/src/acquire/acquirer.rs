//! The reads and downloads of one run, for every kind of artifact.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::try_join_all;
use git::{Files, Pool, Reading, StoredCommit};
use model::{Address, Platform, Platforms, Version};
use oci::{Descriptor, Digest, Memo, ReadOnlyTarget, Repository};
use package::Release;

use super::candidate::Candidate;
use super::found::{Found, Stored, StoredIn};
use super::origins::Origins;
use super::received::Received;
use super::relocking::Relocking;
use super::staged::Staged;
use super::task::Task;
use crate::artifact::{Artifact, Package};
use crate::cache::Cache;
use crate::callers::Callers;
use crate::config::Config;
use crate::context::Context;
use crate::download::{Commits, Downloaded, Downloader};
use crate::error::{Error, Missing};
use crate::kinds;
use crate::project_lock::Lock;
use crate::sources::{Source, Store, Versions};

pub(crate) struct Acquirer<'a> {
    pub(crate) source: &'a Source,
    /// `None` for a command that only reads.
    pub(crate) destination: Option<&'a Store>,
    pub(crate) received: Received,
    /// That of the project, unless this run is about to change it.
    pub(crate) lock: Option<Arc<Lock>>,
    pub(crate) relocking: Relocking<'a>,
    pub(crate) config: &'a Config,
    pub(crate) callers: &'a Callers,
    cache: &'a Cache,
    origins: Origins<'a>,
    pub(super) downloader: Downloader<'a>,
    published_before: Memo<(Address, Version), Option<Stored>>,
    signatures: Memo<(String, Digest), Vec<Digest>>,
}

impl<'a> Acquirer<'a> {
    pub(crate) fn new(
        context: &'a Context,
        cache: &'a Cache,
        source: &'a Source,
        destination: Option<&'a Store>,
    ) -> Self {
        let downloader = Downloader::new(&context.network, cache);
        let (received, published_before, signatures) = Default::default();
        let (callers, origins) = (&context.network.callers, Origins::new(context, cache));
        Self {
            source,
            destination,
            received,
            lock: context.config.lock.clone(),
            relocking: Relocking::default(),
            config: &context.config,
            callers,
            cache,
            origins,
            downloader,
            published_before,
            signatures,
        }
    }

    pub(crate) fn task(&self, address: &Address, version: &Version) -> Task {
        let is_entering = self.source.is_origin() && self.destination.is_some() && !self.is_kept(address, version);
        let minimum_age = self.config.settings.admission.minimum_age(address).filter(|_| is_entering).cloned();
        // A network or filesystem mirror has no signatures to show, which matters only once it is copied to a store.
        let is_judged = address.is_module()
            || self.source.store().is_some()
            || self.destination.is_some()
            || self.source.is_origin();
        let project_lock = self.lock.clone().filter(|_| is_judged && *address != Address::Tofu);
        Task { project_lock, minimum_age, ..Task::new(self.config, address, version, self.source.is_origin()) }
    }

    /// The lock that decides the versions of a module, unless that is being upgraded.
    pub(crate) fn deciding_lock(&self, address: &Address) -> Option<&Lock> {
        self.lock.as_deref().filter(|_| !self.relocking.upgrades.cover(address))
    }

    /// Whether this run locks from the origins, and the version is locked already. It then has no waiting period.
    fn is_kept(&self, address: &Address, version: &Version) -> bool {
        self.relocking.kept.as_ref().is_some_and(|kept| {
            kept.contains(&(address.clone(), version.clone()))
                || self.lock.as_ref().is_some_and(|lock| lock.has_module(address, version))
        })
    }

    /// The mirror's copy of such a version, or of a team's own release.
    pub(super) async fn kept_in_mirror(&self, task: &Task) -> Option<Candidate> {
        let (mirror, address) = (self.relocking.mirror?, task.address());
        let has_no_origin = async || self.listed(&address).await.is_err_and(|error| is_unknown_address(&error));
        if !self.is_kept(&address, &task.version) && (matches!(address, Address::Git(_)) || !has_no_origin().await) {
            return None;
        }
        Candidate::check(task, Found::in_store(task, mirror).await.ok()?, &task.rules).await.ok()
    }

    /// The versions that the source has. A run that locks from the origins takes a team's own releases from the mirror.
    pub(crate) async fn versions(&self, address: &Address) -> Result<Versions, Error> {
        match (self.listed(address).await, self.relocking.mirror) {
            (Err(error), Some(mirror)) if is_unknown_address(&error) => {
                mirror.versions(address).await.ok().filter(|own| !own.is_empty()).map(Versions::from).ok_or(error)
            }
            (listed, _) => listed,
        }
    }

    async fn listed(&self, address: &Address) -> Result<Versions, Error> {
        match self.source {
            Source::Store(store) => Ok(store.versions(address).await?.into()),
            Source::Upstream(upstream) => kinds::of(address).versions(&**upstream).await,
        }
    }

    /// What the source has, without downloading a package. An upstream is asked only about `platforms`.
    pub(crate) async fn find(&self, task: &Task, platforms: &Platforms) -> Result<Found, Error> {
        match self.source {
            Source::Upstream(upstream) => {
                task.kind.offer(&**upstream, &task.version, platforms).await.map(Found::Offered)
            }
            // A copy needs the signatures next, and asking now saves a round trip.
            Source::Store(store) if self.destination.is_some() && store.is_registry() => {
                Box::pin(Found::in_store_while(task, store, |source, digest| self.signatures(source, digest))).await
            }
            Source::Store(store) => Found::in_store(task, store).await,
        }
    }

    /// The manifests in which the source has cosign's signatures of `subject`.
    pub(crate) async fn signatures(
        &self,
        source: Arc<dyn ReadOnlyTarget>,
        subject: Digest,
    ) -> Result<Vec<Digest>, Error> {
        Ok(self.signatures.try_get((source.name().to_owned(), subject), oci::signatures_of(&*source, subject)).await?)
    }

    /// Like [`Acquirer::find`], and checks the result against the task's rules.
    pub(crate) async fn candidate(&self, task: &Task, platforms: &Platforms) -> Result<Candidate, Error> {
        Candidate::check(task, self.find(task, platforms).await?, &task.rules).await
    }

    /// What the destination has.
    pub(crate) async fn published(&self, task: &Task) -> Result<Option<Stored>, Error> {
        let Some(destination) = self.destination else { return Ok(None) };
        Stored::read(task, destination, StoredIn::Destination).await
    }

    /// What the destination had when this run first asked. That is enough to resolve with, but not to write over.
    pub(crate) async fn published_before(&self, task: &Task) -> Result<Option<Stored>, Error> {
        self.published_before.try_get((task.address(), task.version.clone()), self.published(task)).await
    }

    /// The complete packages in the cache. A version that cannot be read there counts as absent.
    pub(super) async fn cached(&self, task: &Task) -> Result<Option<Stored>, Error> {
        let address = &task.address();
        let Some(repository) = self.cached_repository(address).await? else { return Ok(None) };
        let Ok(Some(artifact)) = task.kind.read(&*repository, &task.version).await else { return Ok(None) };
        let (mut artifact, origin) = (artifact.without_incomplete(), self.origins.of(address).await?);
        for package in artifact.packages.values_mut() {
            package.metadata.provenance = self.cache.saved_provenance(address, origin, package.entry.digest);
        }
        Ok(Some(Stored { artifact, repository, location: StoredIn::Cache, in_registry: false }))
    }

    /// Fails if tofu could not unpack a zip for one of `platforms`. Each zip is read at most once on this machine.
    pub(super) async fn check_zips(&self, task: &Task, stored: &Stored, platforms: &Platforms) -> Result<(), Error> {
        let packages = stored.artifact.packages.iter().filter(|(platform, _)| platforms.contains(platform));
        let zips = packages.filter_map(|(platform, package)| Some((task.label(platform), package.zip.as_ref()?)));
        let checks = zips.map(async |(name, zip)| self.cache.hash_once(&*stored.repository, zip, &name).await);
        try_join_all(checks).await.map(drop)
    }

    /// Keeps packages that were downloaded in this run for later runs.
    pub(crate) async fn save(&self, task: &Task, staged: &Staged<'_>) -> Result<(), Error> {
        if !self.uses_cache() {
            return Ok(());
        }
        let (address, origin) = (task.address(), self.origins.of(&task.address()).await?);
        staged.tag_in_cache(&*Cache::repository(self.cache.staging()?, &address, origin)).await
    }

    /// What earlier runs got from the address's origin, if this one may use that.
    pub(crate) async fn cached_repository(&self, address: &Address) -> Result<Option<Repository>, Error> {
        if !self.uses_cache() {
            return Ok(None);
        }
        Ok(Some(Cache::repository(self.cache.saved()?, address, self.origins.of(address).await?)))
    }

    pub(crate) fn commits(&self) -> &Commits<'a> {
        &self.downloader.commits
    }

    /// The cache has only what came from an origin. If it is the destination, it is written as such.
    fn uses_cache(&self) -> bool {
        let is_cache = |store: &Store| matches!(store, Store::Layout(layout) if self.cache.is(layout));
        self.source.is_origin() && self.destination.is_some_and(|destination| !is_cache(destination))
    }

    /// Downloads the offered packages for `platforms` and assembles them. Also returns warnings.
    ///
    /// What is already in a store is returned as it is.
    pub(crate) async fn download(
        &self,
        task: &Task,
        Candidate { found, release, .. }: &Candidate,
        platforms: &Platforms,
        upload_to: Option<&Repository>,
    ) -> Result<(Stored, Vec<String>), Error> {
        let offer = match found {
            Found::Stored(stored) => return Ok(((**stored).clone(), Vec::new())),
            Found::Offered(offer) => offer,
        };
        let offered = offer.packages.iter().filter(|(platform, _)| platforms.contains(platform));
        let downloads = offered.map(async |(platform, offered)| {
            let downloaded =
                self.downloader.download(&task.address(), offered, &task.label(platform), upload_to).await?;
            Ok::<_, Error>((platform.clone(), downloaded))
        });
        self.assemble(task, release, try_join_all(downloads).await?).await
    }

    /// Like [`Acquirer::download`], for all that is offered.
    pub(crate) async fn download_all(&self, task: &Task, mut candidate: Candidate) -> Result<Candidate, Error> {
        let (stored, warnings) = Box::pin(self.download(task, &candidate, &Platforms::All, None)).await?;
        candidate.warnings.extend(warnings);
        Ok(Candidate { found: stored.into(), ..candidate })
    }

    /// Like [`Acquirer::download_all`], and keeps the result for later runs.
    pub(crate) async fn download_and_save(&self, task: &Task, offered: Candidate) -> Result<Candidate, Error> {
        let packed = self.download_all(task, offered).await?;
        if let Some(stored) = packed.found.stored().filter(|_| self.uses_cache()) {
            self.save(task, &Staged::new(task, &packed.release, stored.clone(), &packed.available)?).await?;
        }
        Ok(packed)
    }

    async fn assemble(
        &self,
        task: &Task,
        release: &Release,
        downloads: Vec<(Platform, Downloaded)>,
    ) -> Result<(Stored, Vec<String>), Error> {
        let (staging, version) = (self.staging(task)?, task.version.clone());
        oci::push_empty_config(&*staging).await?;
        let (mut packages, mut all_warnings) = (BTreeMap::new(), Vec::new());
        for (platform, Downloaded { zip, metadata, warnings }) in downloads {
            let (manifest, entry) = task.kind.package_manifest(&version, &platform, &zip, &metadata)?;
            staging.push_manifest(&manifest).await?;
            if let Some(provenance) = &metadata.provenance {
                self.cache.save_provenance(
                    &task.address(),
                    self.origins.of(&task.address()).await?,
                    entry.digest,
                    provenance,
                )?;
            }
            let package = Package { entry, manifest: Some(manifest), zip: Some(zip), metadata, complete: true };
            packages.insert(platform, package);
            all_warnings.extend(warnings);
        }
        let manifest = task.kind.assemble(&version, release, &packages, None)?;
        let (repository, evidence) = (staging.name().to_owned(), release.evidence().cloned());
        let artifact = Artifact { repository, version, manifest, evidence, packages };
        Ok((Stored { artifact, repository: staging, location: StoredIn::Staging, in_registry: false }, all_warnings))
    }

    /// Copies one zip of `stored` into the staging layout, and returns its path there.
    pub(crate) async fn zip_file(&self, task: &Task, stored: &Stored, platform: &Platform) -> Result<PathBuf, Error> {
        let (from, zip) = self.holder(task, stored, platform).await?;
        self.staging(task)?.push_blob(zip, from.blob(zip)).await?;
        Ok(self.cache.staging()?.blob_path(zip.digest))
    }

    /// Where the zip of a git module is best read.
    pub(crate) async fn nearest_commit(&self, task: &Task, stored: &Stored) -> Result<StoredCommit, Error> {
        let (mut repository, zip) = self.holder(task, stored, &Platform::ANY).await?;
        // What is copied from a source has to be checked there.
        let is_copied = stored.location == StoredIn::Source && self.destination.is_some();
        if !is_copied && self.cache.staging()?.intact(zip.digest).await.is_some() {
            repository = self.staging(task)?;
        }
        Ok(StoredCommit { repository, ..stored.commit().expect("it is a git module, and has a zip") })
    }

    /// Fails if a git module's files are not those of its commit. What this run has packed came from git itself.
    pub(crate) async fn check_commit(&self, task: &Task, stored: &Stored) -> Result<(), Error> {
        if task.version.git().is_none() || stored.location == StoredIn::Staging {
            return Ok(());
        }
        let commit = self.nearest_commit(task, stored).await?;
        // A bundle leaves out a zip that it has checked already, or that its destination has and checks on import.
        if let Some(bundle @ Store::NewBundle(_)) = self.destination
            && bundle.repository(&task.address()).await?.has_blob(&commit.zip).await?
        {
            return Ok(Files::open(&Pool::default(), commit, Reading::Parts).await.map(drop)?);
        }
        Ok(Files::check(commit).await?)
    }

    /// One zip of `stored`, and a repository that has it.
    async fn holder<'s>(
        &self,
        task: &Task,
        stored: &'s Stored,
        platform: &Platform,
    ) -> Result<(Arc<dyn ReadOnlyTarget>, &'s Descriptor), Error> {
        let missing =
            || Missing::Packages { reference: stored.artifact.reference(), platforms: [platform.clone()].into() };
        let package = stored.artifact.packages.get(platform).ok_or_else(missing)?;
        let zip = package.zip.as_ref().ok_or_else(missing)?;
        let mut from = stored.repository.clone();
        if !package.complete && !from.has_blob(zip).await? {
            // A delta leaves out what the destination already has.
            from = self.destination.ok_or_else(missing)?.repository(&task.address()).await?;
            if !from.has_blob(zip).await? {
                return Err(missing().into());
            }
        }
        Ok((from, zip))
    }

    fn staging(&self, task: &Task) -> Result<Repository, Error> {
        Ok(self.cache.staging()?.repository(task.address().repository()))
    }
}

fn is_unknown_address(error: &Error) -> bool {
    matches!(error, Error::Missing(missing) if matches!(**missing, Missing::Address { .. }))
}

//! The questions that a server asks of its store. A catalog borrows nothing, so it can be kept for weeks.

use std::collections::BTreeSet;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::TryStreamExt;
use git::ServedRefs;
use logins::Side;
use model::{
    Address, GitAddress, GitVersion, Hostname, ModuleAddress, Platform, Platforms, ProviderAddress, StoreLocation,
    Version,
};
use oci::{ByteStream, Content, Descriptor, Digest, Manifest, PullThrough, Recent};

use super::clones::{Clones, WantedCommits, WantedRefs};
use super::git::{GitRepository, Read};
use super::health::Health;
use super::journal::Journal;
use super::provider::ProviderRelease;
use super::screen::{ANY_PACKAGES, Screen};
use crate::acquire::Candidate;
use crate::artifact::Metadata;
use crate::config::Config;
use crate::context::Context;
use crate::error::{Conflict, Error, Usage};
use crate::identity::{self, check_identity};
use crate::installable::installable_versions;
use crate::project_lock::Lock;
use crate::sources::{Relay, Relayed, Source, Store};

/// How long the commit behind a git module's tag is remembered. Such a tag never moves.
const COMMIT_LIFETIME: Duration = Duration::from_mins(1);

pub struct Catalog {
    /// Always a store.
    pub(crate) source: Arc<Source>,
    /// The registries that a module without a hostname may be in, the most likely first.
    pub(crate) default_hosts: Vec<Hostname>,
    /// Only for `exec`.
    pub(crate) consumer: Option<(Journal, Arc<Relay>)>,
    commits: Recent<String, Read>,
    clones: Clones,
    health: Arc<Health>,
    screen: Screen,
}

/// One zip that the store has.
pub struct CatalogPackage {
    /// [`Platform::ANY`] for a module.
    pub platform: Platform,
    pub digest: Digest,
    /// The `h1:` and `zh:` hashes by which tofu recognises a provider's package.
    pub hashes: Vec<String>,
    /// The folder in the zip that is the module, if that is not the top level.
    pub subdir: Option<String>,
}

impl Catalog {
    /// For a server. Fails at once if a layout or a bundle is unreadable. A registry is not contacted.
    pub fn open(context: &Context, location: &StoreLocation) -> Result<Self, Error> {
        Self::through(context, location, context.config.cache.for_server())
    }

    /// A registry is read through `cache`.
    pub(crate) fn through(context: &Context, location: &StoreLocation, cache: PullThrough) -> Result<Self, Error> {
        let mut source = Source::open(context, Some(location), Side::OnlyRegistry)?;
        source.store().ok_or(Usage::NotServable)?.catalog()?;
        if let Source::Store(Store::Registry(registry)) = &mut source {
            registry.cache = Some(cache);
        }
        Ok(Self::of(context, location, source))
    }

    /// The same store, but a registry is not asked what it has answered on this machine within `max_age`.
    pub(crate) fn trusting_for(
        self: &Arc<Self>,
        max_age: Duration,
        context: &Context,
        location: &StoreLocation,
    ) -> Arc<Self> {
        let (Store::Registry(registry), Some(cache)) = (self.store(), self.store().cache()) else {
            return self.clone();
        };
        let store = Store::Registry(Box::new(registry.through(cache.trusting_for(max_age))));
        let catalog = Self::of(context, location, Source::Store(store));
        Arc::new(Self { default_hosts: self.default_hosts.clone(), consumer: self.consumer.clone(), ..catalog })
    }

    fn of(context: &Context, location: &StoreLocation, source: Source) -> Self {
        let program = context.config.default_program();
        let default_hosts = vec![program.registry(), program.other().registry()];
        let (commits, health) = (Recent::new(COMMIT_LIFETIME), Arc::new(Health::new(location)));
        let (clones, screen) = (Clones::default(), Screen::new(context.config.clone()));
        Self { source: source.into(), default_hosts, consumer: None, commits, clones, health, screen }
    }

    /// The same store under another lock file. Nothing that has passed the old one is remembered.
    pub(super) fn with_lock(&self, lock: Lock) -> Self {
        let mut config = self.config().clone();
        config.lock = Some(Arc::new(lock));
        Self {
            source: self.source.clone(),
            default_hosts: self.default_hosts.clone(),
            consumer: self.consumer.clone(),
            commits: Recent::new(COMMIT_LIFETIME),
            clones: Clones::default(),
            health: self.health.clone(),
            screen: Screen::new(config),
        }
    }

    pub(super) fn config(&self) -> &Config {
        &self.screen.config
    }

    pub(crate) fn store(&self) -> &Store {
        self.source.store().expect("a catalog is opened only for a store")
    }

    /// The origin registries that a local store has anything of.
    pub fn hosts(&self) -> Result<Vec<Hostname>, Error> {
        let repositories = self.store().catalog()?.unwrap_or_default();
        Ok(repositories.keys().filter_map(|name| Some(Address::from_repository(name)?.hostname())).collect())
    }

    pub fn is_registry(&self) -> bool {
        self.store().is_registry()
    }

    /// Ends the downloads from a registry that are still going on.
    pub async fn stop(&self) {
        if let Some(cache) = self.store().cache() {
            cache.stop().await;
        }
    }

    /// Makes sure that the store is never read with a login. `false` if it is a registry for which the user has one.
    pub async fn make_anonymous(&self) -> bool {
        if let Store::Registry(registry) = self.store() { registry.make_anonymous().await } else { true }
    }

    async fn repository(&self, address: &Address) -> Result<Arc<dyn oci::ReadOnlyTarget>, Error> {
        self.screen.check_repository(address)?;
        self.store().repository(address).await
    }

    pub async fn tags(&self, address: &Address) -> Result<Vec<String>, Error> {
        self.screen.tags(&self.repository(address).await?, address).await
    }

    /// `None` if the store does not have the blob, or has it only for a version that the settings forbid.
    pub async fn blob_size(&self, address: &Address, digest: Digest) -> Result<Option<u64>, Error> {
        let repository = self.repository(address).await?;
        let Some(size) = repository.blob_size(digest).await? else { return Ok(None) };
        Ok((!self.screen.withholds(&repository, address, digest).await?).then_some(size))
    }

    /// `None` if the store has no referrers API.
    pub async fn referrers(&self, address: &Address, digest: Digest) -> Result<Option<Vec<Descriptor>>, Error> {
        Ok(self.repository(address).await?.referrers(digest).await?)
    }

    /// Fails if the store cannot be read now.
    pub async fn check_health(&self) -> Result<(), Error> {
        self.health.check(self.store()).await
    }

    /// Oldest first. Here and below, what `allow` or `deny` forbids is [`Error::Refused`], or left out unless it is locked.
    pub async fn versions(&self, address: &Address) -> Result<Vec<Version>, Error> {
        let read = async {
            self.screen.check_repository(address)?;
            let admission = self.screen.admission();
            let Some(lock) = self.screen.lock().filter(|_| address.is_module()) else {
                return installable_versions(admission, address, self.store().versions(address).await?);
            };
            let locked: Vec<_> = lock.versions(address).cloned().collect();
            if installable_versions(admission, address, locked.clone())?.is_empty() {
                return Err(lock.not_locked());
            }
            // Even one that is denied or that the store lacks, since a range must not fall back to an older version.
            Ok(locked)
        };
        let versions = self.recorded(address, None, read.await)?;
        self.offered(address, &versions);
        Ok(versions)
    }

    /// The complete packages of a version, or `None` if the store does not have the version.
    pub async fn packages(&self, address: &Address, version: &Version) -> Result<Option<Vec<CatalogPackage>>, Error> {
        let Some(candidate) = self.installable(address, version, ANY_PACKAGES).await? else { return Ok(None) };
        let package = |(platform, metadata): (Platform, Metadata)| {
            let hashes = metadata.all_hashes().collect();
            Some(CatalogPackage { platform, digest: metadata.digest?, hashes, subdir: metadata.subdir })
        };
        Ok(candidate.found.stored().map(|it| it.artifact.complete_metadata().into_iter().filter_map(package).collect()))
    }

    /// `None` if the store does not have the version, or no package for `platform` if that is given.
    pub async fn provider(
        &self,
        provider: &ProviderAddress,
        version: &Version,
        platform: Option<&Platform>,
    ) -> Result<Option<ProviderRelease>, Error> {
        let platforms = Platforms::Only(platform.into_iter().cloned().collect());
        let Some(candidate) = self.installable(&provider.clone().into(), version, platforms).await? else {
            return Ok(None);
        };
        Ok(candidate.found.stored().map(|it| ProviderRelease::new(provider, &it.artifact, &candidate.release)))
    }

    /// A provider's version, if it can be installed on this machine. No client has asked, so the journal is not told.
    pub(crate) async fn for_this_machine(&self, address: &Address, version: &Version) -> Result<Arc<Candidate>, Error> {
        let task = self.screen.task(address, version, Platforms::Only([Platform::current()].into()));
        self.screen.version(self.store(), &task).await
    }

    /// The refs to offer a git client. `None` if the store has no commit of the repository.
    pub async fn git_refs(&self, git: &GitAddress, wanted: &WantedRefs) -> Result<Option<ServedRefs>, Error> {
        let (address, is_layout) = (&git.clone().into(), matches!(self.store(), Store::Layout(_)));
        let read = async { self.clones.offer(&self.git_repository(git).await?, wanted, is_layout).await };
        let (refs, versions) = self.recorded(address, None, Box::pin(read).await)?.unzip();
        self.offered(address, &versions.into_iter().flatten().map(Version::from).collect::<Vec<_>>());
        Ok(refs)
    }

    /// Tells the journal all that a client could have had, since it may have been offered only some refs.
    pub(crate) async fn note_all_refs(&self, git: &GitAddress) {
        if let Ok(commits) = async { self.git_repository(git).await?.all().await }.await {
            self.offered(&git.clone().into(), &commits.into_iter().map(|it| it.version.into()).collect::<Vec<_>>());
        }
    }

    /// The commits with these IDs, or an ID that the store does not have. They need not be current any more.
    pub async fn git_commits(
        &self,
        git: &GitAddress,
        ids: &BTreeSet<String>,
    ) -> Result<Result<WantedCommits, String>, Error> {
        let (_, unknown) = self.clones.recall(git, ids);
        if !unknown.is_empty() {
            let read = async { self.clones.look_up(&self.git_repository(git).await?, &unknown).await };
            self.recorded(&git.clone().into(), None, Box::pin(read).await)?;
        }
        let (commits, absent) = self.clones.recall(git, ids);
        Ok(absent.first().map_or(Ok(commits), |id| Err((*id).to_owned())))
    }

    pub async fn git_pack(&self, commits: WantedCommits) -> Result<ByteStream, Error> {
        let journal = self.consumer.as_ref().map(|(journal, _)| journal.clone());
        let record = move |version: &GitVersion, error: &Error| {
            let (address, version) = (version.address().clone().into(), version.clone().into());
            if let Some(journal) = &journal {
                journal.record(&address, Some(&version), Some(error));
            }
        };
        self.clones.pack(commits, self.consumer.is_some(), record).await
    }

    async fn git_repository<'a>(&'a self, git: &'a GitAddress) -> Result<GitRepository<'a>, Error> {
        GitRepository::open(self.repository(&git.clone().into()).await?, git, &self.commits, &self.screen).await
    }

    /// A package's bytes, which end in an error if they are damaged.
    pub async fn content(&self, address: &Address, blob: &Descriptor) -> Result<Content, Error> {
        let content = self.repository(address).await?.blob(blob);
        let Some((journal, _)) = &self.consumer else { return Ok(content) };
        let (journal, address) = (journal.clone(), address.clone());
        Ok(Content::new(move |offset| {
            let (journal, address) = (journal.clone(), address.clone());
            journal.downloading(&address);
            content.open(offset).inspect_err(move |error| journal.record(&address, None, Some(&error.clone().into())))
        }))
    }

    /// `reference` is a digest or a valid tag.
    pub async fn manifest(&self, address: &Address, reference: &str) -> Result<Option<Manifest>, Error> {
        let repository = self.repository(address).await?;
        let manifest = match reference.parse::<Digest>() {
            Ok(digest) => match repository.manifest(digest).await? {
                Some(_) if self.screen.withholds(&repository, address, digest).await? => None,
                found => found,
            },
            Err(_) => repository.tagged(reference).await?,
        };
        let Some(manifest) = manifest else { return Ok(None) };
        // A template without `${hostname}` maps all hosts to one repository, which has only one host's provider.
        if identity::read(&manifest).is_none_or(|(stated, _)| stated.home() != *address) {
            check_identity(&manifest, &format!("{}:{reference}", repository.name()), address, None)?;
        }
        self.screen.check_manifest(&repository, address, reference, &manifest).await?;
        Ok(Some(manifest))
    }

    /// The registry for sources that have no hostname.
    pub fn default_host(&self) -> &Hostname {
        &self.default_hosts[0]
    }

    /// The module that `NAMESPACE/NAME/SYSTEM` stands for. Terragrunt does not say which program it asks for, so
    /// this is the one in the other program's registry if the store has only that.
    pub async fn default_module(&self, name: &str, version: Option<&Version>) -> Option<ModuleAddress> {
        let mut candidates = self.default_hosts.iter().filter_map(|host| ModuleAddress::parse(name, host).ok());
        let admitted = candidates.clone().filter(|it| self.screen.check_repository(&it.clone().into()).is_ok());
        if let Some(lock) = self.screen.lock() {
            let is_locked = |module: &ModuleAddress| {
                lock.versions(&module.clone().into()).any(|locked| version.is_none_or(|version| version == locked))
            };
            return admitted.clone().find(is_locked).or_else(|| candidates.next());
        }
        for module in admitted {
            let address = &module.clone().into();
            let newest = async { self.store().versions(address).await.ok()?.into_iter().max() };
            let Some(version) = (if version.is_some() { version.cloned() } else { newest.await }) else { continue };
            // After a failure of the store, the other registry's module must not be taken in its place.
            match self.manifest(address, &version.tag()).await {
                Ok(None) => {}
                Err(Error::Conflict(conflict)) if matches!(*conflict, Conflict::OtherAddress { .. }) => {}
                _ => return Some(module),
            }
        }
        candidates.next()
    }

    /// The origin's own reply for `rest` below an address that is `direct`, if this catalog is for `exec`.
    pub async fn relay(&self, address: &Address, rest: &[&str]) -> Option<Result<Option<Relayed>, Error>> {
        let (_, relay) = self.consumer.as_ref().filter(|_| self.screen.config.is_direct(&address.location()))?;
        Some(self.recorded(address, None, relay.get(address, rest).await))
    }

    /// `None` if the store does not have the version, or not its packages for `platforms`.
    async fn installable(
        &self,
        address: &Address,
        version: &Version,
        platforms: Platforms,
    ) -> Result<Option<Arc<Candidate>>, Error> {
        let outcome = self.screen.version(self.store(), &self.screen.task(address, version, platforms)).await;
        match self.recorded(address, Some(version), outcome) {
            Err(Error::Missing(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn offered(&self, address: &Address, versions: &[Version]) {
        if !versions.is_empty() {
            self.health.has_read(address);
        }
        self.consumer.iter().for_each(|(journal, _)| journal.offered(address, versions));
    }

    fn recorded<T>(&self, address: &Address, version: Option<&Version>, outcome: Result<T, Error>) -> Result<T, Error> {
        if let Err(Error::Store(oci::Error::Refused(_))) = &outcome {
            self.health.was_refused();
        }
        self.consumer.iter().for_each(|(journal, _)| journal.record(address, version, outcome.as_ref().err()));
        outcome
    }
}

//! Hides what `allow` and `deny` forbid from a server's clients, even if they ask by tag or by digest.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt, TryStreamExt};
use model::{Address, Admission, Forbidden, ProviderAddress, Version};
use oci::{Digest, Manifest, ReadOnlyTarget, Recent};

use crate::error::Error;
use crate::identity;

const LIFETIME: Duration = Duration::from_mins(1);
const CONCURRENT_READS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Verdict {
    Admitted,
    Forbidden,
}

pub(super) struct Screen {
    pub(super) admission: Admission,
    /// Whether each tag of a git module is admitted, which only its manifest shows.
    git_tags: Recent<String, bool>,
    /// What a repository's admitted tags refer to, and what its other tags do.
    digests: Recent<(Address, Verdict), Arc<HashSet<Digest>>>,
}

impl Screen {
    pub(super) fn new(admission: Admission) -> Self {
        Self { admission, git_tags: Recent::new(LIFETIME), digests: Recent::new(LIFETIME) }
    }

    /// `address` may be the one that names the repository of git modules, or that of tofu.
    pub(super) fn check_repository(&self, address: &Address) -> Result<(), Forbidden> {
        if is_git_repository(address) { Ok(()) } else { self.admission.check_address(&owner(address)) }
    }

    /// A manifest may be asked for by its digest, or by another tag, so what it says of itself counts too.
    pub(super) fn check_manifest(
        &self,
        address: &Address,
        reference: &str,
        manifest: &Manifest,
    ) -> Result<(), Forbidden> {
        self.check_tag(address, reference)?;
        let Some((address, version)) = identity::read(manifest) else { return Ok(()) };
        self.admission.check(&address, &version, identity::commit(manifest).as_deref())
    }

    pub(super) async fn tags(
        &self,
        repository: &dyn ReadOnlyTarget,
        address: &Address,
        verdict: Verdict,
    ) -> Result<Vec<String>, Error> {
        let (mut tags, known) = (repository.tags().await?, &self.git_tags.memo());
        if !is_git_repository(address) || !self.admission.restricts_git() {
            tags.retain(|tag| self.check_tag(address, tag).is_ok() == (verdict == Verdict::Admitted));
            return Ok(tags);
        }
        let judge = |tag: String| async move {
            let read = async {
                let manifest = readable(repository.tagged(&tag).await)?;
                Ok::<_, Error>(manifest.is_none_or(|manifest| self.check_manifest(address, &tag, &manifest).is_ok()))
            };
            let is_admitted = known.try_get(tag.clone(), read).await?;
            Ok((is_admitted == (verdict == Verdict::Admitted)).then_some(tag))
        };
        stream::iter(tags).map(judge).buffered(CONCURRENT_READS).try_filter_map(async |tag| Ok(tag)).try_collect().await
    }

    /// Whether only forbidden versions refer to this manifest or package. Two versions of a module may have the same zip.
    pub(super) async fn withholds(
        &self,
        repository: &dyn ReadOnlyTarget,
        address: &Address,
        digest: Digest,
    ) -> Result<bool, Error> {
        let has_rules = if is_git_repository(address) {
            self.admission.restricts_git()
        } else {
            self.admission.has_bans(&owner(address))
        };
        Ok(has_rules
            && self.digests(repository, address, Verdict::Forbidden).await?.contains(&digest)
            && !self.digests(repository, address, Verdict::Admitted).await?.contains(&digest))
    }

    async fn digests(
        &self,
        repository: &dyn ReadOnlyTarget,
        address: &Address,
        verdict: Verdict,
    ) -> Result<Arc<HashSet<Digest>>, Error> {
        let read = async {
            let mut tags = self.tags(repository, address, verdict).await?;
            // Another name for a forbidden version, such as `latest`, does not make it admitted.
            tags.retain(|tag| is_git_repository(address) || Version::listed_as(tag).is_some());
            let trees = stream::iter(tags).map(|tag| tree(repository, tag)).buffer_unordered(CONCURRENT_READS);
            trees.try_concat().await.map(Arc::new)
        };
        self.digests.memo().try_get((address.clone(), verdict), read).await
    }

    fn check_tag(&self, address: &Address, tag: &str) -> Result<(), Forbidden> {
        let version = Version::listed_as(tag).filter(|_| !is_git_repository(address));
        version.map_or(Ok(()), |version| self.admission.check(&owner(address), &version, None))
    }
}

/// Leaves out what `check` rejects. If that is everything, the error says why.
pub(super) fn admitted<T>(mut all: Vec<T>, check: impl Fn(&T) -> Result<(), Forbidden>) -> Result<Vec<T>, Error> {
    let mut rule = None;
    all.retain(|item| check(item).map_err(|forbidden| rule = Some(forbidden)).is_ok());
    rule.filter(|_| all.is_empty()).map_or(Ok(all), |rule| Err(rule.into()))
}

fn is_git_repository(address: &Address) -> bool {
    *address == ProviderAddress::of_git_modules().into()
}

fn owner(address: &Address) -> Address {
    if *address == ProviderAddress::of_tofu().into() { Address::Tofu } else { address.clone() }
}

/// The tag's manifest, the manifests that it lists, and their packages.
async fn tree(repository: &dyn ReadOnlyTarget, tag: String) -> Result<HashSet<Digest>, Error> {
    let mut manifests = Vec::from_iter(readable(repository.tagged(&tag).await)?);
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

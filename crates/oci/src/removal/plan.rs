//! Works out what goes with each tag that is to be deleted. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use futures::stream::{self, StreamExt, TryStreamExt};

use super::record::{self, Listed};
use crate::{Digest, Error, Manifest, ReadOnlyTarget, signature_tags};

/// How many manifests of one repository are read at a time.
const CONCURRENT_READS: usize = 8;

/// Every tag of a repository, with its manifest.
pub struct Inventory {
    tagged: BTreeMap<String, Manifest>,
    /// The records that interrupted runs have left.
    records: Vec<Delete>,
    /// What those runs did not finish.
    unfinished: Listed,
}

/// Deletes one manifest, with its tag if it has one.
pub struct Delete {
    pub(super) tag: Option<String>,
    pub(super) digest: Digest,
}

/// The deletion of one tag.
pub struct Removal {
    pub tag: String,
    pub digest: Digest,
    /// Whether an interrupted run has already deleted the tag itself.
    pub is_resumed: bool,
    /// Each tag comes before its children, so that no tag is ever broken. Empty if another tag uses the digest.
    pub deletes: Vec<Delete>,
}

pub struct Plan {
    pub removals: Vec<Removal>,
    /// The records of interrupted runs, which are deleted last.
    pub records: Vec<Delete>,
    /// The tags that stay.
    pub(super) remaining: HashSet<String>,
}

impl Inventory {
    pub async fn read(repository: &dyn ReadOnlyTarget) -> Result<Self, Error> {
        let read = async |tag: String| Ok::<_, Error>(repository.tagged(&tag).await?.map(|manifest| (tag, manifest)));
        let found: Vec<_> =
            stream::iter(repository.tags().await?).map(read).buffer_unordered(CONCURRENT_READS).try_collect().await?;
        let mut inventory = Self { tagged: BTreeMap::new(), records: Vec::new(), unfinished: Listed::new() };
        for (tag, manifest) in found.into_iter().flatten() {
            let Some(listed) = record::decode(&tag, &manifest) else {
                inventory.tagged.insert(tag, manifest);
                continue;
            };
            inventory.records.push(Delete { tag: Some(tag), digest: manifest.digest() });
            for (tag, digests) in listed.into_iter().filter(|(_, digests)| !digests.is_empty()) {
                inventory.unfinished.entry(tag).or_default().extend(digests);
            }
        }
        // A tag that still exists was either never deleted, or has been written again.
        inventory.unfinished.retain(|tag, _| !inventory.tagged.contains_key(tag));
        Ok(inventory)
    }

    pub fn tagged(&self) -> &BTreeMap<String, Manifest> {
        &self.tagged
    }

    /// Plans to delete `tags`, which must exist, and to finish what was interrupted.
    pub async fn plan(self, repository: &dyn ReadOnlyTarget, tags: &BTreeSet<String>) -> Result<Plan, Error> {
        let mut trees = self.unfinished.clone();
        trees.extend(tags.iter().map(|tag| (tag.clone(), self.tagged[tag].digests().collect())));
        let signatures: HashSet<String> = trees.values().flatten().copied().flat_map(signature_tags).collect();
        let mut remaining: HashSet<String> =
            self.tagged.keys().filter(|tag| !tags.contains(*tag) && !signatures.contains(*tag)).cloned().collect();
        let mut in_use: HashSet<Digest> = remaining.iter().flat_map(|tag| self.tagged[tag].digests()).collect();
        // What stays keeps its signatures.
        for tag in in_use.clone().into_iter().flat_map(signature_tags).filter(|tag| self.tagged.contains_key(tag)) {
            in_use.extend(self.tagged[&tag].digests());
            remaining.insert(tag);
        }
        let mut removals = Vec::new();
        for (tag, digests) in trees {
            let (digest, is_resumed) = (digests[0], !tags.contains(&tag));
            // A registry deletes by digest, which would remove the other tag too.
            let deletes = if in_use.contains(&digest) {
                Vec::new()
            } else {
                self.deletes(repository, &tag, digests, &in_use).await?
            };
            if !is_resumed || !deletes.is_empty() {
                removals.push(Removal { tag, digest, is_resumed, deletes });
            }
        }
        Ok(Plan { removals, records: self.records, remaining })
    }

    async fn deletes(
        &self,
        repository: &dyn ReadOnlyTarget,
        tag: &str,
        mut untagged: Vec<Digest>,
        in_use: &HashSet<Digest>,
    ) -> Result<Vec<Delete>, Error> {
        let mut tags = vec![tag.to_owned()];
        // `cosign sign --recursive` signs the children too.
        for subject in untagged.clone().into_iter().filter(|digest| !in_use.contains(digest)) {
            tags.extend(signature_tags(subject));
            untagged.extend(repository.referrers(subject).await?.into_iter().flatten().map(|referrer| referrer.digest));
        }
        let mut deletes = Vec::new();
        for (tag, manifest) in tags.iter().filter_map(|tag| self.tagged.get_key_value(tag)) {
            deletes.push(Delete { tag: Some(tag.clone()), digest: manifest.digest() });
            untagged.extend(manifest.digests());
        }
        deletes.extend(untagged.into_iter().map(|digest| Delete { tag: None, digest }));
        let mut seen = HashSet::new();
        deletes.retain(|delete| !in_use.contains(&delete.digest) && seen.insert(delete.digest));
        Ok(deletes)
    }
}

impl fmt::Display for Delete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tag {
            Some(tag) => write!(f, "delete the tag `{tag}`"),
            None => write!(f, "delete the untagged manifest {}", &self.digest.hex()[..12]),
        }
    }
}

//! Works out which manifests of a layout should have a tag: to rebuild `index.json`, and before blobs are deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::blobs::Blobs;
use super::journal::{Journal, Name};
use crate::repository::{digest_of, named};
use crate::{Catalog, Descriptor, Digest, Error, Manifest};

/// What a manifest says about itself.
pub enum Identity {
    Tagged {
        repository: String,
        tag: String,
    },
    /// It is only ever part of another manifest, and has no use alone.
    Part,
    Unknown,
}

pub type Identify = fn(&Manifest) -> Identity;

pub(super) struct Recovery<'a> {
    pub(super) blobs: &'a Blobs,
    pub(super) journal: &'a Journal,
    pub(super) identify: Identify,
}

impl Recovery<'_> {
    /// The entries of an index. The journal decides for the tags that it knows, and the manifests name the others.
    pub(super) fn entries(&self) -> Result<Vec<Descriptor>, Error> {
        let manifests = self.blobs.manifests_among(&self.blobs.digests()?)?;
        let mut claims: BTreeMap<Name, Vec<&Manifest>> = BTreeMap::new();
        for manifest in manifests.values().filter(|manifest| !self.journal.retired.contains(&manifest.digest())) {
            if let Identity::Tagged { repository, tag } = (self.identify)(manifest)
                && self.is_complete(manifest, &manifests)
            {
                claims.entry((repository, tag)).or_default().push(manifest);
            }
        }
        let mut tags: BTreeMap<&Name, _> = claims.iter().map(|(name, claims)| (name, fullest(claims))).collect();
        tags.extend(self.journal.latest.iter().map(|(name, digest)| (name, digest.and_then(|it| manifests.get(&it)))));
        Ok(tags
            .into_iter()
            .filter_map(|((repository, tag), manifest)| Some(named(repository, tag, manifest?)))
            .collect())
    }

    /// Describes each of the `unused` blobs that is a manifest which may have lost its tag.
    pub(super) fn unaccounted(&self, tags: &Catalog, unused: &[Digest]) -> Result<Vec<String>, Error> {
        let manifests = self.blobs.manifests_among(unused)?;
        let children = manifests.values().flat_map(|manifest| manifest.document().children());
        let children: HashSet<Digest> = children.map(|child| child.digest).collect();
        let mut found = Vec::new();
        for (digest, manifest) in &manifests {
            if children.contains(digest) || self.journal.retired.contains(digest) {
                continue;
            }
            let file = format!("`{}`", self.blobs.path(*digest).display());
            match (self.identify)(manifest) {
                Identity::Tagged { repository, tag } => {
                    if !self.is_replaced(manifest, tags, &(repository.clone(), tag.clone()))? {
                        found.push(format!("{repository}:{tag} in {file}"));
                    }
                }
                Identity::Part => {}
                Identity::Unknown => found.push(file),
            }
        }
        found.sort();
        Ok(found)
    }

    /// Whether the tag that `manifest` names was deleted, or now points to one that has all of its platforms.
    fn is_replaced(&self, manifest: &Manifest, tags: &Catalog, name: &Name) -> Result<bool, Error> {
        let Some(current) = digest_of(tags, &name.0, &name.1) else { return Ok(self.journal.is_deleted(name)) };
        let platforms = |manifest: &Manifest| -> BTreeSet<_> {
            let platforms = manifest.document().children().iter().filter_map(|child| child.platform.clone());
            platforms.map(|platform| (platform.os, platform.architecture)).collect()
        };
        Ok(self.blobs.manifest(current)?.is_some_and(|current| platforms(manifest).is_subset(&platforms(&current))))
    }

    fn is_complete(&self, manifest: &Manifest, manifests: &HashMap<Digest, Manifest>) -> bool {
        let has_blobs =
            |manifest: &Manifest| manifest.references().all(|it| self.blobs.size(it.digest) == Some(it.size));
        let mut children = manifest.document().children().iter();
        has_blobs(manifest) && children.all(|child| manifests.get(&child.digest).is_some_and(has_blobs))
    }
}

/// A tag moves only to add to what it has, so its latest manifest refers to all that the earlier ones do.
///
/// `None` if the claims contradict each other.
fn fullest<'a>(claims: &[&'a Manifest]) -> Option<&'a Manifest> {
    let contents = |manifest: &Manifest| manifest.references().map(|it| it.digest).collect::<HashSet<_>>();
    let fullest = *claims.iter().max_by_key(|it| (it.references().count(), it.bytes().len(), it.digest()))?;
    claims.iter().all(|claim| contents(claim).is_subset(&contents(fullest))).then_some(fullest)
}

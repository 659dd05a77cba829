//! Works out which manifests of a layout should have a tag: to rebuild `index.json`, and before blobs are deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::blobs::Blobs;
use super::journal::{Journal, Name};
use crate::repository::{digest_of, named};
use crate::{Catalog, Descriptor, Digest, Error, INDEX, Manifest};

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
        let mut entries = Vec::new();
        for name @ (repository, tag) in claims.keys().chain(self.journal.latest.keys()).collect::<BTreeSet<_>>() {
            let claimed = claims.get(name).and_then(|claims| fullest(claims));
            let manifest = match self.journal.latest.get(name) {
                None => claimed,
                Some(None) => None,
                Some(Some(digest)) => {
                    let Some(recorded) = manifests.get(digest) else {
                        // The tag stays as broken as it was, so that it is reported, repaired and not forgotten.
                        let damaged = self.blobs.size(*digest).map(|size| Descriptor::new(INDEX, *digest, size));
                        entries.extend(damaged.map(|descriptor| named(repository, tag, descriptor)));
                        continue;
                    };
                    // An older release, which keeps no journal, may have added platforms since.
                    claimed.filter(|claimed| adds_to(claimed, recorded)).or(Some(recorded))
                }
            };
            entries.extend(manifest.map(|manifest| named(repository, tag, manifest.descriptor())));
        }
        Ok(entries)
    }

    /// Describes each of the `unused` blobs that is a manifest which may have lost its tag.
    pub(super) fn unaccounted(&self, tags: &Catalog, unused: &[Digest]) -> Result<Vec<String>, Error> {
        let manifests = self.blobs.manifests_among(unused)?;
        let children = manifests.values().flat_map(|manifest| manifest.document().children());
        let children: HashSet<Digest> = children.map(|child| child.digest).collect();
        let may_have_had_tag = |digest: &&Digest| {
            !children.contains(digest) && !self.journal.retired.contains(digest) && !manifests.contains_key(digest)
        };
        let damaged = unused.iter().filter(may_have_had_tag).filter(|it| self.blobs.may_be_damaged_manifest(**it));
        let mut found: Vec<_> = damaged.map(|it| format!("the damaged `{}`", self.blobs.path(*it).display())).collect();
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
    let fullest = *claims.iter().max_by_key(|it| (it.references().count(), it.bytes().len(), it.digest()))?;
    claims.iter().all(|claim| contents(claim).is_subset(&contents(fullest))).then_some(fullest)
}

fn adds_to(later: &Manifest, earlier: &Manifest) -> bool {
    contents(earlier).is_subset(&contents(later)) && contents(earlier) != contents(later)
}

fn contents(manifest: &Manifest) -> HashSet<Digest> {
    manifest.references().map(|reference| reference.digest).collect()
}

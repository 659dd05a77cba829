//! Copies cosign's signatures of a manifest, in both of the forms that cosign uses.
//!
//! cosign 2 keeps them under the tag `sha256-<hex>.sig`. cosign 3 makes them referrers, which a store without the
//! referrers API lists in an index under the tag `sha256-<hex>`.

use futures::future::{try_join, try_join_all};

use crate::copy::copy_below;
use crate::{Annotations, Descriptor, Digest, Error, Manifest, ReadOnlyTarget, Target, copy_children};

/// The tags that may point to signatures or attestations of `subject`. The first is the referrers fallback tag.
pub fn signature_tags(subject: Digest) -> [String; 3] {
    ["", ".sig", ".att"].map(|suffix| format!("sha256-{}{suffix}", subject.hex()))
}

/// The manifests in `source` that have signatures of `subject`.
pub async fn signatures_of(source: &dyn ReadOnlyTarget, subject: Digest) -> Result<Vec<Digest>, Error> {
    let tagged = try_join_all(signature_tags(subject).map(|tag| async move { source.tagged(&tag).await }));
    let (tagged, referrers) = try_join(tagged, source.referrers(subject)).await?;
    let referrers = referrers.unwrap_or_else(|| entries(tagged[0].as_ref()));
    Ok(referrers.iter().map(|it| it.digest).chain(tagged[1..].iter().flatten().map(Manifest::digest)).collect())
}

/// Whether [`copy_signatures`] would add anything to `target`. Writes nothing.
pub async fn has_new_signatures(
    source: &dyn ReadOnlyTarget,
    target: &dyn ReadOnlyTarget,
    subject: Digest,
) -> Result<bool, Error> {
    Ok(!plan(source, target, subject).await?.is_empty())
}

/// Adds the signatures of `subject` in `source` to those in `target`. Returns whether anything was new.
pub async fn copy_signatures(source: &dyn ReadOnlyTarget, target: &dyn Target, subject: Digest) -> Result<bool, Error> {
    let additions = plan(source, target, subject).await?;
    try_join_all(additions.iter().map(|addition| addition.apply(source, target))).await?;
    Ok(!additions.is_empty())
}

/// Signatures that the target is missing.
enum Addition {
    /// Some layers of `manifest`, which the source has under a `.sig` or `.att` tag.
    Layers { manifest: Box<Manifest>, update: TagUpdate },
    /// Referrers. The update is for a target without the referrers API.
    Referrers { entries: Vec<Descriptor>, update: Option<TagUpdate> },
}

struct TagUpdate {
    tag: String,
    before: Option<Digest>,
    after: Manifest,
}

/// The result of comparing the signatures in one place.
enum Comparison {
    Unsigned,
    UpToDate,
    Missing(Box<Addition>),
}

async fn plan(
    source: &dyn ReadOnlyTarget,
    target: &dyn ReadOnlyTarget,
    subject: Digest,
) -> Result<Vec<Addition>, Error> {
    let mut comparisons = compare(source, target, subject).await?;
    // `cosign sign --recursive` signs the children too. Those of an unsigned index are not worth the requests.
    if comparisons.iter().any(|comparison| !matches!(comparison, Comparison::Unsigned)) {
        let children = entries(source.manifest(subject).await?.as_ref());
        let below = try_join_all(children.iter().map(|child| compare(source, target, child.digest))).await?;
        comparisons.extend(below.into_iter().flatten());
    }
    let missing = comparisons.into_iter().filter_map(|comparison| match comparison {
        Comparison::Missing(addition) => Some(*addition),
        Comparison::Unsigned | Comparison::UpToDate => None,
    });
    Ok(missing.collect())
}

async fn compare(
    source: &dyn ReadOnlyTarget,
    target: &dyn ReadOnlyTarget,
    subject: Digest,
) -> Result<Vec<Comparison>, Error> {
    let [fallback, tags @ ..] = &signature_tags(subject);
    let tagged = try_join_all(tags.iter().map(|tag| compare_layers(source, target, tag)));
    let (referrers, mut all) = try_join(compare_referrers(source, target, subject, fallback), tagged).await?;
    all.push(referrers);
    Ok(all)
}

async fn compare_layers(
    source: &dyn ReadOnlyTarget,
    target: &dyn ReadOnlyTarget,
    tag: &str,
) -> Result<Comparison, Error> {
    let Some(manifest) = source.tagged(tag).await? else { return Ok(Comparison::Unsigned) };
    let present = target.tagged(tag).await?;
    let kept = present.as_ref().map_or(&[][..], |present| present.document().layers());
    let offered = manifest.document().layers();
    if offered.iter().all(|layer| kept.contains(layer)) {
        return Ok(Comparison::UpToDate);
    }
    // Each layer is one signature, and those that only the target has must be kept.
    let own: Vec<_> = kept.iter().filter(|layer| !offered.contains(layer)).cloned().collect();
    let after = if own.is_empty() { manifest.clone() } else { manifest.with_layers(&[offered, &own].concat())? };
    let update = TagUpdate { tag: tag.to_owned(), before: present.as_ref().map(Manifest::digest), after };
    Ok(Comparison::Missing(Box::new(Addition::Layers { manifest: Box::new(manifest), update })))
}

async fn compare_referrers(
    source: &dyn ReadOnlyTarget,
    target: &dyn ReadOnlyTarget,
    subject: Digest,
    tag: &str,
) -> Result<Comparison, Error> {
    let offered = match source.referrers(subject).await? {
        Some(listed) => listed,
        None => entries(source.tagged(tag).await?.as_ref()),
    };
    if offered.is_empty() {
        return Ok(Comparison::Unsigned);
    }
    let from_api = target.referrers(subject).await?;
    let has_api = from_api.is_some();
    let fallback = if has_api { None } else { target.tagged(tag).await? };
    let kept = from_api.unwrap_or_else(|| entries(fallback.as_ref()));
    let new: Vec<_> = offered.into_iter().filter(|new| kept.iter().all(|old| old.digest != new.digest)).collect();
    if new.is_empty() {
        return Ok(Comparison::UpToDate);
    }
    let update = if has_api {
        None
    } else {
        let mut all = [kept, new.clone()].concat();
        all.sort_by_key(|descriptor| descriptor.digest);
        let after = Manifest::index(None, all, Annotations::new())?;
        Some(TagUpdate { tag: tag.to_owned(), before: fallback.as_ref().map(Manifest::digest), after })
    };
    Ok(Comparison::Missing(Box::new(Addition::Referrers { entries: new, update })))
}

fn entries(index: Option<&Manifest>) -> Vec<Descriptor> {
    index.map(|index| index.document().children().to_vec()).unwrap_or_default()
}

impl Addition {
    async fn apply(&self, source: &dyn ReadOnlyTarget, target: &dyn Target) -> Result<(), Error> {
        let update = match self {
            Self::Layers { manifest, update } => {
                copy_below(source, target, manifest).await?;
                Some(update)
            }
            Self::Referrers { entries, update } => {
                copy_children(source, target, entries, &|_, content| content).await?;
                update.as_ref()
            }
        };
        let Some(TagUpdate { tag, before, after }) = update else { return Ok(()) };
        // A registry that is slow to show the write still has the old value, which is not another writer's.
        if target.tag(tag, after, *before).await?
            && [Some(after.digest()), *before].contains(&target.resolve(tag).await?)
        {
            return Ok(());
        }
        Err(Error::invalid(
            format!("`{}:{tag}`", target.name()),
            "another process changed the signatures; run the command again",
        ))
    }
}

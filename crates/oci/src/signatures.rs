//! Carries cosign's signatures along with the manifest that they sign, in both of cosign's forms.
//!
//! cosign 2 keeps them under the tag `sha256-<hex>.sig`. cosign 3 makes them referrers, which a store without the
//! referrers API lists in an index under the tag `sha256-<hex>`.

use futures::future::{try_join, try_join_all};

use crate::copy::copy_below;
use crate::{Annotations, Descriptor, Digest, Error, Manifest, Source, Target, copy_children};

/// The tags that may hold signatures or attestations of `subject`: the referrers' first.
pub fn signature_tags(subject: Digest) -> [String; 3] {
    ["", ".sig", ".att"].map(|suffix| format!("sha256-{}{suffix}", subject.hex()))
}

/// Adds the signatures of `subject` in `source` to those in `target`. Returns whether anything was new.
pub async fn copy_signatures(source: &dyn Source, target: &dyn Target, subject: Digest) -> Result<bool, Error> {
    let Some(added) = copy_own(source, target, subject).await? else { return Ok(false) };
    // `cosign sign --recursive` signs the children too. Those of an unsigned index are not worth the requests.
    let children = listed(source.manifest(subject).await?.as_ref());
    let below = try_join_all(children.iter().map(|child| copy_own(source, target, child.digest))).await?;
    Ok(added || below.contains(&Some(true)))
}

/// Whether anything was new, or `None` if there was nothing to copy.
type Added = Option<bool>;

async fn copy_own(source: &dyn Source, target: &dyn Target, subject: Digest) -> Result<Added, Error> {
    let [fallback, tags @ ..] = &signature_tags(subject);
    let tagged = try_join_all(tags.iter().map(|tag| copy_tagged(source, target, tag)));
    let (referrers, tagged) = try_join(copy_referrers(source, target, subject, fallback), tagged).await?;
    Ok(tagged.into_iter().fold(referrers, Ord::max))
}

/// Whether `source` has any signature of `subject`.
pub async fn is_signed(source: &dyn Source, subject: Digest) -> Result<bool, Error> {
    let tagged = try_join_all(signature_tags(subject).map(|tag| async move { source.tagged(&tag).await })).await?;
    Ok(tagged.iter().any(Option::is_some) || source.referrers(subject).await?.is_some_and(|listed| !listed.is_empty()))
}

async fn copy_tagged(source: &dyn Source, target: &dyn Target, tag: &str) -> Result<Added, Error> {
    let Some(theirs) = source.tagged(tag).await? else { return Ok(None) };
    let present = target.tagged(tag).await?;
    let kept = present.as_ref().map_or(&[][..], |present| present.document().layers());
    let offered = theirs.document().layers();
    if offered.iter().all(|layer| kept.contains(layer)) {
        return Ok(Some(false));
    }
    copy_below(source, target, &theirs).await?;
    // Each layer is one signature, and those made on the target's side must survive.
    let own: Vec<_> = kept.iter().filter(|layer| !offered.contains(layer)).cloned().collect();
    let merged = if own.is_empty() { theirs.clone() } else { theirs.with_layers(&[offered, &own].concat())? };
    write(target, tag, &merged, present.as_ref()).await
}

async fn copy_referrers(source: &dyn Source, target: &dyn Target, subject: Digest, tag: &str) -> Result<Added, Error> {
    let offered = match source.referrers(subject).await? {
        Some(listed) => listed,
        None => listed(source.tagged(tag).await?.as_ref()),
    };
    if offered.is_empty() {
        return Ok(None);
    }
    let from_api = target.referrers(subject).await?;
    let fallback = if from_api.is_some() { None } else { target.tagged(tag).await? };
    let kept = from_api.clone().unwrap_or_else(|| listed(fallback.as_ref()));
    let new: Vec<_> = offered.into_iter().filter(|new| kept.iter().all(|old| old.digest != new.digest)).collect();
    copy_children(source, target, &new, &|_, content| content).await?;
    if from_api.is_some() || new.is_empty() {
        return Ok(Some(!new.is_empty()));
    }
    let mut all = [kept, new].concat();
    all.sort_by_key(|descriptor| descriptor.digest);
    write(target, tag, &Manifest::index(None, all, Annotations::new())?, fallback.as_ref()).await
}

fn listed(index: Option<&Manifest>) -> Vec<Descriptor> {
    index.map(|index| index.document().children().to_vec()).unwrap_or_default()
}

async fn write(target: &dyn Target, tag: &str, manifest: &Manifest, before: Option<&Manifest>) -> Result<Added, Error> {
    if target.tag(tag, manifest, before.map(Manifest::digest)).await? {
        return Ok(Some(true));
    }
    Err(Error::invalid(format!("`{}:{tag}`", target.name()), "another writer changed the signatures; run again"))
}

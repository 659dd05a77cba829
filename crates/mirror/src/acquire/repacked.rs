//! Recognises files from a local folder that are already published in a zip with other bytes. That is no conflict.

use model::Platform;
use package::{Hashes, Inflated, unrecorded_mode_changes};

use super::acquirer::Acquirer;
use super::candidate::Candidate;
use super::found::Found;
use super::task::Task;
use crate::artifact::{Artifact, Metadata};
use crate::error::Error;
use crate::text::listed_briefly;

/// Takes out each unpacked provider whose files are published in another zip, which is usually the publisher's own.
pub(super) fn without_published_folders(mut offered: Candidate, published: Option<&Artifact>) -> Candidate {
    if let (Found::Offered(offer), Some(published)) = (&mut offered.found, published) {
        let complete = published.complete_metadata();
        offer.packages.retain(|platform, new| {
            let has_same_files = |old: &Metadata| old.differs_from(&new.metadata) && old.h1().eq(new.metadata.h1());
            !(new.is_unpacked() && complete.get(platform).is_some_and(has_same_files))
        });
    }
    offered
}

/// A warning, if `packed` has the files of `published` and differs only because one system had no executable bits.
pub(super) async fn differs_only_in_modes(
    acquirer: &Acquirer<'_>,
    task: &Task,
    packed: &Candidate,
    published: &Candidate,
) -> Result<Option<String>, Error> {
    let any = &Platform::ANY;
    let (Some(ours), Some(theirs)) = (packed.found.stored(), published.found.stored()) else { return Ok(None) };
    let (new, old) = (&ours.artifact.packages[any].metadata, &theirs.artifact.packages[any].metadata);
    // Modes do not change a zip's size, so most other differences need no download.
    if new.digest == old.digest || new.size != old.size || new.subdir != old.subdir {
        return Ok(None);
    }
    let (new, old) = (acquirer.zip_file(task, ours, any).await?, acquirer.zip_file(task, theirs, any).await?);
    let name = &task.label(any);
    let hashes = async |zip: &std::path::PathBuf| Hashes::of_zip(zip.clone(), name, Inflated::default()).await;
    if hashes(&new).await? != hashes(&old).await? {
        return Ok(None);
    }
    let changed = oci::blocking(move || unrecorded_mode_changes(&new, &old)).await?;
    Ok(changed.filter(|names| !names.is_empty()).map(|names| {
        format!(
            "the published version has the same files, and keeps its own executable bits, which differ for {}; \
             to change them, release a new version",
            listed_briefly(&names)
        )
    }))
}

//! The hashes that a mirror gives for one version, and whether they may be added to an existing lock entry.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use model::Platform;
use package::{Build, Locked, Release};

use crate::acquire::{Acquirer, Candidate, Found, Stored, Task};
use crate::artifact::{Metadata, Package, known};
use crate::cache::Cache;
use crate::error::{Conflict, Error, Missing, Remedy, Unusable};
use crate::report::{Item, Status};

pub(super) struct MirroredHashes {
    release: Release,
    packages: Vec<Metadata>,
    /// Whether the hashes are only those in a network mirror's JSON, which need not have both schemes.
    from_mirror_list: bool,
    /// The fields that are the same for every root.
    pub(super) item: Item,
}

impl MirroredHashes {
    /// With `trust_mirror`, each `h1:` hash is taken from the mirror's unsigned metadata instead of from the zip.
    pub(super) async fn read(
        acquirer: &Acquirer<'_>,
        cache: &Cache,
        task: &Task,
        mut candidate: Candidate,
        trust_mirror: bool,
    ) -> Result<Self, Error> {
        let platforms = candidate.found.check_platforms(task, &candidate.release);
        let mut warnings = platforms.map_err(|error| error.with_remedy(Remedy::AddPlatform))?;
        if let Some(offer) = candidate.found.offer() {
            let may_trust = trust_mirror && !offer.is_local();
            let lists_h1 = offer.packages.values().all(|offered| offered.metadata.h1().count() == 1);
            if may_trust && !lists_h1 {
                warnings.push(
                    "the mirror does not list exactly one `h1:` hash for each package, so the packages are downloaded"
                        .to_owned(),
                );
            }
            if !(may_trust && lists_h1) {
                candidate = acquirer.download_and_save(task, candidate).await?;
            }
        }
        let Candidate { found, release, .. } = candidate;
        let packages = match &found {
            Found::Offered(_) => found.metadata().into_values().collect(),
            Found::Stored(stored) => {
                let wanted = stored.artifact.packages.iter().filter(|(platform, _)| task.platforms.contains(platform));
                try_join_all(wanted.map(|package| hashed(cache, task, stored, package, trust_mirror))).await?
            }
        };
        let item = task.item(Status::Unchanged).with_release(&release).with_placement(found.placement(task));
        // What came from an origin is in no mirror yet.
        let item = if acquirer.source.is_origin() { Item { reference: None, digest: None, ..item } } else { item };
        let item = item.with_warnings([release.warnings(), warnings].concat());
        Ok(Self { release, packages, from_mirror_list: found.offer().is_some(), item })
    }

    /// Whether a network mirror's JSON leaves any doubt that `old` is for these packages.
    pub(super) fn needs_zips_to_confirm(&self, old: Locked<'_>) -> bool {
        let adds_zh = self.packages.iter().filter_map(|package| package.digest).any(|digest| !old.has_zip(digest));
        self.from_mirror_list && (self.check_same_build(old).is_err() || (old.has_zh() && adds_zh))
    }

    /// Fails unless the existing entry shows that it is for the same build.
    pub(super) fn check_same_build(&self, old: Locked<'_>) -> Result<(), Error> {
        let release = &self.release;
        // One shared hash is not enough where there is a checksum list: a forged list could copy that line.
        let is_listed = |digest| !release.has_list() || release.listed_digests().any(|line| line == digest);
        match old.compare(release, &known(&self.packages)) {
            Build::Same if old.zh().all(is_listed) => Ok(()),
            Build::Same | Build::Other if release.has_list() => Err(old.conflict().into()),
            // Without a signed `zh:` hash to compare, the entry may just be for a platform whose zip was not read.
            _ => Err(Conflict::UnconfirmedLock { lock: old.place() }.into()),
        }
    }

    pub(super) fn hashes(&self) -> BTreeSet<String> {
        self.release
            .zh_hashes()
            .chain(self.packages.iter().flat_map(|package| package.h1().cloned().chain(package.zh())))
            .collect()
    }
}

/// The metadata of a stored package, with its `h1:` hash.
async fn hashed(
    cache: &Cache,
    task: &Task,
    Stored { artifact, repository, .. }: &Stored,
    (platform, package): (&Platform, &Package),
    trust_mirror: bool,
) -> Result<Metadata, Error> {
    let (metadata, reference) = (package.metadata.clone(), artifact.reference());
    let Some(zip) = package.zip.as_ref().filter(|_| trust_mirror || package.complete) else {
        return Err(Missing::Packages { reference, platforms: [platform.clone()].into() }.into());
    };
    if trust_mirror {
        return if metadata.h1().next().is_some() {
            Ok(metadata)
        } else {
            Err(Unusable::NoRecordedHashes { reference }.into())
        };
    }
    let hashes = cache.hash_once(&**repository, zip, &task.label(platform)).await?;
    artifact.check_recorded_hashes(platform, &hashes)?;
    Ok(Metadata { hashes: Some(hashes), ..metadata })
}

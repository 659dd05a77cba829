//! A provider's version, as the registry protocol presents it.

use std::collections::BTreeMap;
use std::fmt::Write;

use model::{PackageName, Platform, ProviderAddress};
use oci::Digest;
use package::{Evidence, Release};

use crate::artifact::Artifact;

pub struct ProviderRelease {
    /// Each complete package's name in `checksums`, and its digest.
    pub packages: BTreeMap<Platform, (String, Digest)>,
    /// The publisher's checksum list, or else one that is made up from `packages`.
    pub checksums: Vec<u8>,
    /// The publisher's signature of that list, and the armored key that made it.
    pub signature: Option<(Vec<u8>, String)>,
}

impl ProviderRelease {
    pub(crate) fn new(address: &ProviderAddress, artifact: &Artifact, release: &Release) -> Self {
        let digests =
            artifact.complete_metadata().into_iter().filter_map(|(platform, it)| Some((platform, it.digest?)));
        let digests: BTreeMap<_, _> = digests.collect();
        if let Some(published) = release.evidence().and_then(|it| Self::as_published(it, artifact, &digests)) {
            return published;
        }
        let (mut packages, mut checksums) = (BTreeMap::new(), String::new());
        for (platform, digest) in digests {
            let name = model::package_name(address, &artifact.version, &platform);
            writeln!(checksums, "{}  {name}", digest.hex()).ok();
            packages.insert(platform, (name, digest));
        }
        Self { packages, checksums: checksums.into(), signature: None }
    }

    /// `None` if tofu could not read the list. Unlike us, it accepts no blank line or byte order mark.
    fn as_published(evidence: &Evidence, artifact: &Artifact, digests: &BTreeMap<Platform, Digest>) -> Option<Self> {
        let mut packages = BTreeMap::new();
        for line in str::from_utf8(&evidence.checksums).ok()?.lines() {
            let mut fields = line.split_whitespace();
            // To tofu, the `*` that marks a binary file is a part of its name.
            let (digest, name) = (Digest::from_hex(fields.next()?)?, fields.next()?);
            let platform =
                PackageName::platform_for(name, &artifact.version).filter(|it| digests.get(it) == Some(&digest));
            packages.extend(platform.map(|platform| (platform, (name.to_owned(), digest))));
        }
        // Nor does it accept an armored signature.
        let signature = evidence.signature.clone().filter(|bytes| !bytes.is_ascii());
        let signature = signature.zip(evidence.keys.first().map(|key| package::usual_armor(key)));
        (packages.len() == digests.len()).then(|| Self { packages, checksums: evidence.checksums.clone(), signature })
    }
}

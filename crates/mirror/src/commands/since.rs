//! Reads `export --since`: which zips and tags the destination already has.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;

use model::Platform;
use oci::{Descriptor, Digest};
use serde::Deserialize;

use crate::acquire::{Received, SentPackage};
use crate::artifact::{TARBALL, ZIP};
use crate::config::Config;
use crate::error::{Error, Usage};
use crate::identity;
use crate::sources::open_bundle;

/// `file` is an earlier bundle, or the output of `list --json`.
pub(super) async fn add_sent(config: &Config, file: &Path, sent: &mut Received) -> Result<(), Error> {
    if let Ok(opened) = fs_err::File::open(file) {
        let mut reader = BufReader::new(opened);
        let start = reader.fill_buf().map_err(Usage::unreadable)?;
        if start.starts_with(b"\xff\xfe") {
            return Err(Usage::Utf16(file.to_owned()).into());
        }
        let mark = if start.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        if start[mark..].trim_ascii_start().starts_with(b"{") {
            reader.consume(mark);
            return add_listed(file, reader, sent)
                .map_err(|error| Usage::NotAListing { path: file.to_owned(), reason: error.to_string() }.into());
        }
    }
    add_bundled(config, file, sent).await
}

fn add_listed(file: &Path, reader: impl BufRead, sent: &mut Received) -> serde_json::Result<()> {
    #[derive(Deserialize)]
    struct Listing {
        items: Vec<Item>,
    }
    #[derive(Deserialize)]
    struct Item {
        kind: Option<String>,
        address: String,
        status: Option<String>,
        reference: Option<String>,
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        platform: Option<String>,
        digest: Option<Digest>,
        size: Option<u64>,
    }
    let items = serde_json::from_reader::<_, Listing>(reader)?.items;
    for item in items.into_iter().filter(|item| item.kind.as_deref() != Some("root")) {
        let repository = identity::parse_address(&item.address).map_err(serde::de::Error::custom)?.repository();
        // A network mirror lists no sizes. In any other report, a package without one was never stored.
        let is_present = item.status.as_deref() == Some("present");
        let stored: Vec<_> = item.packages.iter().filter(|package| is_present || package.size.is_some()).collect();
        let tag = item.reference.and_then(|reference| Some(reference.rsplit_once(':')?.1.to_owned()));
        let package = |package: &&Package| {
            let platform = package.platform.as_deref().map_or(Ok(Platform::ANY), str::parse).ok()?;
            Some(SentPackage { file: file.to_owned(), platform, digest: package.digest? })
        };
        if let Some(tag) = tag.filter(|_| !stored.is_empty()) {
            sent.tags.entry((repository.clone(), tag)).or_default().extend(stored.iter().filter_map(package));
        }
        sent.zips
            .extend(stored.iter().filter_map(|package| Some(((repository.clone(), package.digest?), package.size))));
    }
    Ok(())
}

/// The zips that a bundle refers to, whether they are in it or in an earlier bundle.
async fn add_bundled(config: &Config, file: &Path, sent: &mut Received) -> Result<(), Error> {
    let bundle = open_bundle(config, file)?;
    for (name, tags) in bundle.catalog().iter() {
        let repository = bundle.repository(name.clone());
        for (tag, entry) in tags {
            let packages = sent.tags.entry((name.clone(), tag.clone())).or_default();
            let (mut unread, mut seen) = (vec![entry.clone()], HashSet::new());
            while let Some(Descriptor { digest, platform, .. }) = unread.pop() {
                let Some(manifest) = repository.manifest(digest).await?.filter(|_| seen.insert(digest)) else {
                    continue;
                };
                unread.extend(manifest.document().children().iter().cloned());
                let platform = platform.map_or(Ok(Platform::ANY), |it| Platform::new(&it.os, &it.architecture)).ok();
                for zip in manifest.document().layers().iter().filter(|it| [ZIP, TARBALL].contains(&&*it.media_type)) {
                    sent.zips.insert((name.clone(), zip.digest), Some(zip.size));
                    let package = |platform| SentPackage { file: file.to_owned(), platform, digest: zip.digest };
                    packages.extend(platform.clone().map(package));
                }
                sent.manifests.insert((name.clone(), digest));
            }
        }
    }
    Ok(())
}

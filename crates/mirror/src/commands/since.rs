//! Reads `export --since`: which zips and tags the destination already has.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;

use oci::Digest;
use serde::Deserialize;

use crate::acquire::Received;
use crate::artifact::{TARBALL, ZIP};
use crate::error::{Error, Usage};
use crate::identity;
use crate::sources::open_bundle;

/// `file` is an earlier bundle, or the output of `list --json`.
pub(super) async fn read_sent(file: &Path) -> Result<Received, Error> {
    if let Ok(opened) = fs_err::File::open(file) {
        let mut reader = BufReader::new(opened);
        let start = reader.fill_buf().map_err(Usage::unreadable)?;
        if start.starts_with(b"\xff\xfe") {
            return Err(Usage::Utf16(file.to_owned()).into());
        }
        let mark = if start.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        if start[mark..].trim_ascii_start().starts_with(b"{") {
            reader.consume(mark);
            return listed_zips(reader)
                .map_err(|error| Usage::NotAListing { path: file.to_owned(), reason: error.to_string() }.into());
        }
    }
    bundled_zips(file).await
}

fn listed_zips(reader: impl BufRead) -> serde_json::Result<Received> {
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
        digest: Option<Digest>,
        size: Option<u64>,
    }
    let mut sent = Received::default();
    let items = serde_json::from_reader::<_, Listing>(reader)?.items;
    for item in items.into_iter().filter(|item| item.kind.as_deref() != Some("root")) {
        let repository = identity::parse_address(&item.address).map_err(serde::de::Error::custom)?.repository();
        // A network mirror lists no sizes. In any other report, a package without one was never stored.
        let is_present = item.status.as_deref() == Some("present");
        let stored: Vec<_> = item.packages.iter().filter(|package| is_present || package.size.is_some()).collect();
        let tag = item.reference.and_then(|reference| Some(reference.rsplit_once(':')?.1.to_owned()));
        sent.tags.extend(tag.filter(|_| !stored.is_empty()).map(|tag| (repository.clone(), tag)));
        sent.zips
            .extend(stored.iter().filter_map(|package| Some(((repository.clone(), package.digest?), package.size))));
    }
    Ok(sent)
}

/// The zips that a bundle refers to, whether they are in it or in an earlier bundle.
async fn bundled_zips(file: &Path) -> Result<Received, Error> {
    let (bundle, mut sent) = (open_bundle(file)?, Received::default());
    for (name, tags) in bundle.catalog().iter() {
        let repository = bundle.repository(name.clone());
        let mut unread: Vec<Digest> = tags.values().map(|entry| entry.digest).collect();
        let mut seen = HashSet::new();
        sent.tags.extend(tags.keys().map(|tag| (name.clone(), tag.clone())));
        while let Some(digest) = unread.pop() {
            let Some(manifest) = repository.manifest(digest).await?.filter(|_| seen.insert(digest)) else { continue };
            unread.extend(manifest.document().children().iter().map(|child| child.digest));
            let zips = manifest.document().layers().iter().filter(|layer| [ZIP, TARBALL].contains(&&*layer.media_type));
            sent.zips.extend(zips.map(|zip| ((name.clone(), zip.digest), Some(zip.size))));
        }
        sent.manifests.extend(seen.into_iter().map(|digest| (name.clone(), digest)));
    }
    Ok(sent)
}

//! A folder that the search has listed, and that may be a root module.

use std::path::Path;

use crate::folders::folder::Folder;
use crate::folders::search::{FoundFolder, Search};

pub(super) struct Found<'a> {
    pub(super) path: &'a Path,
    pub(super) folder: Folder,
    pub(super) listing: &'a FoundFolder,
}

pub(super) fn readable(search: &Search) -> Vec<Found<'_>> {
    let folders = search.folders.iter().filter(|(_, listing)| listing.error.is_none());
    folders
        .map(|(path, listing)| Found {
            path,
            folder: Folder::Disk { path: path.clone(), real_path: listing.real_path.clone() },
            listing,
        })
        .collect()
}

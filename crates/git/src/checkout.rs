//! Gets a module's files from git.
//!
//! Names, modes and links come from the commit's tree, and git writes the contents under temporary names. So the result
//! is the same on a file system that has no modes or links, or that ignores case.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use model::MAX_FILE_SIZE;
use package::{Budget, Contents, Entry, LINK_LIMIT};

use crate::command::Git;
use crate::error::Error;
use crate::large_files;
use crate::location::Location;
use crate::remote::Remote;
use crate::submodules::{Gitmodules, MAX_SUBMODULES, Submodule};
use crate::tree::{Tree, list};

const LINK: &str = "120000";
const EXECUTABLE: &str = "100755";

/// One repository to read: the module's, or a submodule.
struct Checkout {
    location: Location,
    reference: String,
    /// Its folder in the package: empty, or ending in a slash.
    prefix: String,
}

/// The files are written below `folder`, which must outlive the result. Also returns the time of the commit.
///
/// Submodules are not left to `git submodule update`, so that their URLs and sizes are checked like the module's.
pub async fn check_out(
    client: &net::Client,
    location: Location,
    reference: Option<&str>,
    folder: &Path,
) -> Result<(Contents, Option<u64>), Error> {
    let reference = reference.unwrap_or("HEAD").to_owned();
    let mut pending = vec![Checkout { location, reference, prefix: String::new() }];
    let (mut contents, mut budget, mut committed_at) = (Contents::default(), Budget::default(), None);
    for number in 0..=MAX_SUBMODULES {
        let Some(Checkout { location, reference, prefix }) = pending.pop() else { return Ok((contents, committed_at)) };
        let (repository, commit) = Remote::new(client, &location, folder)?.into_repository_with(&reference).await?;
        let git = &Git { client, location: &location, folder: &repository };
        if number == 0 {
            committed_at = git.committed_at(&commit).await?;
        }
        let tree = list(git, &commit, &mut budget).await?;
        git.run(&["update-ref", "--no-deref", "HEAD", &commit]).await?;
        git.run(&["read-tree", &commit]).await?;
        let files = write_files(git, &tree).await?;
        if let Some(path) = large_file_pointer(&files)? {
            contents.warn(format!(
                "{:?} is only a pointer to a file in Git LFS; to mirror such files, install Git LFS before a version is published",
                format!("{prefix}{path}")
            ));
        }
        for (path, entry) in files {
            contents.add(&format!("{prefix}{path}"), entry)?;
        }
        if tree.files.contains_key(".gitmodules") {
            pending.extend(submodules(git, &tree, &prefix).await?);
        } else {
            for path in tree.submodules.keys() {
                let path = format!("{prefix}{path}");
                contents.warn(format!("the submodule {path:?} is left out, because there is no `.gitmodules` file"));
            }
        }
        let objects = git.folder.join(".git");
        oci::blocking(move || fs_err::remove_dir_all(objects)).await?;
    }
    Err(Error::TooManySubmodules(MAX_SUBMODULES))
}

/// The repository's `.gitattributes` apply as in a checkout, so a filter such as Git LFS may download.
async fn write_files(git: &Git<'_>, tree: &Tree) -> Result<Vec<(String, Entry)>, Error> {
    let paths: String = tree.files.keys().flat_map(|path| [path, "\0"]).collect();
    let written = Box::pin(git.retry(|| git.transfer(&["checkout-index", "--temp", "-z", "--stdin"], &paths))).await?;
    let written: HashMap<_, _> =
        written.split('\0').filter_map(|record| record.split_once('\t')).map(|(file, path)| (path, file)).collect();
    let entry = |(name, mode): (&String, &String)| {
        let missing = || git.unexpected("checkout-index", format!("it did not write {name:?}"));
        let path = git.folder.join(written.get(name.as_str()).ok_or_else(missing)?);
        let entry = if mode == LINK {
            let mut target = Vec::new();
            fs_err::File::open(path)?.take(LINK_LIMIT).read_to_end(&mut target)?;
            Entry::Link(String::from_utf8_lossy(&target).into_owned())
        } else {
            Entry::File { size: fs_err::metadata(&path)?.len(), path, executable: mode == EXECUTABLE }
        };
        Ok((name.clone(), entry))
    };
    tree.files.iter().map(entry).collect()
}

/// The first file that Git LFS would have replaced.
fn large_file_pointer(files: &[(String, Entry)]) -> Result<Option<&str>, Error> {
    let (mut is_enabled, mut pointer) = (false, None);
    for (name, entry) in files {
        let Entry::File { path, size, .. } = entry else { continue };
        if large_files::is_attributes(name) && *size <= MAX_FILE_SIZE {
            is_enabled |= large_files::is_enabled_by(&fs_err::read(path)?);
        } else if pointer.is_none() && large_files::POINTER_SIZES.contains(size) {
            pointer = large_files::is_pointer(&fs_err::read(path)?).then_some(&**name);
        }
    }
    Ok(pointer.filter(|_| is_enabled))
}

async fn submodules(git: &Git<'_>, tree: &Tree, prefix: &str) -> Result<Vec<Checkout>, Error> {
    if tree.submodules.is_empty() {
        return Ok(Vec::new());
    }
    let declared = Gitmodules::parse(git.run(&["cat-file", "blob", "HEAD:.gitmodules"]).await?.as_bytes());
    let wanted = declared.with_user_settings(&git.run(&["config", "--null", "--list"]).await?);
    let checkout = |submodule: Submodule| {
        let location = submodule.location(git.location)?;
        Ok(Checkout { location, reference: submodule.commit, prefix: submodule.path + "/" })
    };
    let in_package = |submodule: Submodule| Submodule { path: format!("{prefix}{}", submodule.path), ..submodule };
    wanted.submodules(&tree.submodules).map(in_package).map(checkout).collect()
}

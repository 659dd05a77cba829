//! Gets a module's files from git.
//!
//! Names, modes and links come from the commit's tree, and git writes the contents under temporary names. So the result
//! is the same on a file system that has no modes or links, or that ignores case.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::path::Path;

use model::git_url;
use net::Url;

use super::contents::{Budget, Contents, Entry, LINK_LIMIT, invalid_file};
use super::git_command::{Git, is_refused};
use crate::error::{Error, FileFault, Missing, Unusable};

/// No real module comes near this, and a repository that is its own submodule would otherwise never finish.
pub(crate) const MAX_SUBMODULES: usize = 100;

const LINK: &str = "120000";
const EXECUTABLE: &str = "100755";

/// One repository to read: the module's, or a submodule.
struct Checkout {
    url: Url,
    reference: String,
    /// Its folder in the package: empty, or ending in a slash.
    prefix: String,
}

#[derive(Default)]
pub(super) struct Tree {
    /// The IDs of the blobs, and of the trees below the top one.
    pub(super) objects: BTreeSet<String>,
    /// The mode for each path.
    files: BTreeMap<String, String>,
    /// The commit for each path.
    submodules: BTreeMap<String, String>,
}

/// The files are written below `folder`, which must outlive the result. Also returns the time of the commit.
///
/// Submodules are not left to `git submodule update`, so that their URLs and sizes are checked like the module's.
pub(crate) async fn check_out(
    client: &net::Client,
    url: &Url,
    reference: Option<&str>,
    folder: &Path,
) -> Result<(Contents, Option<u64>), Error> {
    let reference = reference.unwrap_or("HEAD").to_owned();
    let mut pending = vec![Checkout { url: url.clone(), reference, prefix: String::new() }];
    let (mut contents, mut budget, mut committed_at) = (Contents::default(), Budget::default(), None);
    for number in 0..=MAX_SUBMODULES {
        let Some(Checkout { url, reference, prefix }) = pending.pop() else { return Ok((contents, committed_at)) };
        let git = &Git { client, url: &url, folder: &folder.join(number.to_string()) };
        let commit = fetch(git, &reference).await?;
        if number == 0 {
            committed_at = git.committed_at(&commit).await?;
        }
        let tree = list(git, &commit, &mut budget).await?;
        git.run(&["update-ref", "--no-deref", "HEAD", &commit]).await?;
        git.run(&["read-tree", &commit]).await?;
        for (path, entry) in write_files(git, &tree).await? {
            contents.add(&format!("{prefix}{path}"), entry)?;
        }
        if tree.files.contains_key(".gitmodules") {
            pending.extend(submodules(git, tree.submodules, &prefix).await?);
        } else {
            for path in tree.submodules.keys() {
                let path = format!("{prefix}{path}");
                contents.warn(format!("the submodule {path:?} is left out, because there is no `.gitmodules` file"));
            }
        }
        let objects = git.folder.join(".git");
        oci::blocking(move || fs_err::remove_dir_all(objects)).await?;
    }
    Err(Unusable::TooManySubmodules(MAX_SUBMODULES).into())
}

/// Returns the commit's hash.
async fn fetch(git: &Git<'_>, reference: &str) -> Result<String, Error> {
    // Not every server allows fetching a single commit, and none accepts an abbreviated hash.
    let mut outcome = fetch_anew(git, &["--depth=1", "--", "origin", reference]).await;
    if is_refused(&outcome) {
        outcome = fetch_anew(git, &["--", "origin", reference]).await;
    }
    let fetched = if is_refused(&outcome) {
        fetch_anew(git, &["--tags", "origin"]).await.map(|()| reference)?
    } else {
        outcome.map(|()| "FETCH_HEAD")?
    };
    let missing = || Missing::GitReference { url: net::redacted(git.url), reference: reference.to_owned() };
    Ok(git.commit_id(fetched).await?.ok_or_else(missing)?)
}

async fn fetch_anew(git: &Git<'_>, what: &[&str]) -> Result<(), Error> {
    let attempt = || async {
        git.start_anew(&[]).await?;
        git.run(&["remote", "add", "--", "origin", git.url.as_str()]).await?;
        // The progress reports show that a server is alive while it prepares a large pack.
        git.transfer(&[&["fetch", "--progress"], what].concat(), "").await.map(drop)
    };
    Box::pin(git.retry(attempt)).await
}

/// A few kilobytes of git objects can describe a tree of any size, so it is measured before it is written.
pub(super) async fn list(git: &Git<'_>, commit: &str, budget: &mut Budget) -> Result<Tree, Error> {
    let mut tree = Tree::default();
    let add = |record: &[u8]| {
        let text = String::from_utf8_lossy(record);
        let (fields, path) = text.split_once('\t').unwrap_or_default();
        let [mode, kind, hash, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(unexpected(git, "ls-tree", format!("it printed {text:?}")));
        };
        if str::from_utf8(record).is_err() {
            return Err(invalid_file(path, FileFault::NotUtf8));
        }
        tree.objects.extend((kind != "commit").then(|| hash.to_owned()));
        match kind {
            "blob" => tree.files.insert(path.to_owned(), mode.to_owned()),
            "commit" => tree.submodules.insert(path.to_owned(), hash.to_owned()),
            _ => None,
        };
        budget.spend(size.parse().unwrap_or(0))
    };
    git.records(&["ls-tree", "-r", "-t", "-z", "--long", commit], add).await?;
    Ok(tree)
}

/// The repository's `.gitattributes` apply as in a checkout, so a filter such as Git LFS may download.
async fn write_files(git: &Git<'_>, tree: &Tree) -> Result<Vec<(String, Entry)>, Error> {
    let paths: String = tree.files.keys().flat_map(|path| [path, "\0"]).collect();
    let written = Box::pin(git.retry(|| git.transfer(&["checkout-index", "--temp", "-z", "--stdin"], &paths))).await?;
    let written: HashMap<_, _> =
        written.split('\0').filter_map(|record| record.split_once('\t')).map(|(file, path)| (path, file)).collect();
    let entry = |(name, mode): (&String, &String)| {
        let missing = || unexpected(git, "checkout-index", format!("it did not write {name:?}"));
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

/// `commits` has the commit for each submodule's path.
async fn submodules(git: &Git<'_>, commits: BTreeMap<String, String>, prefix: &str) -> Result<Vec<Checkout>, Error> {
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    // This resolves relative URLs. Without the path, the user's `submodule.active` would select among the submodules.
    git.run(&["submodule", "--quiet", "init", "--", "."]).await?;
    let declared = git.run(&["config", "--null", "--list", "--no-includes", "--blob=HEAD:.gitmodules"]).await?;
    // Not only the repository's own settings: `init` writes no URL where the user's configuration has one.
    let resolved = git.run(&["config", "--null", "--list"]).await?;
    let names: HashMap<_, _> = settings(&declared, ".path").map(|(name, path)| (path, name)).collect();
    // The user's configuration can ask for a submodule that the repository leaves out, but cannot drop one.
    let updates = [&declared, &resolved].map(|list| settings(list, ".update").collect::<HashMap<_, _>>());
    let urls: HashMap<_, _> = settings(&resolved, ".url").collect();
    let mut checkouts = Vec::new();
    for (path, reference) in commits {
        let not_allowed = |reason| Unusable::Submodule { path: format!("{prefix}{path}"), reason };
        let name = names.get(path.as_str());
        if updates.iter().any(|updates| name.and_then(|name| updates.get(name)) != Some(&"none")) {
            let url = name.and_then(|name| urls.get(name)).ok_or_else(|| not_allowed("it has no URL"))?;
            checkouts.push(Checkout {
                url: git_url(url).map_err(not_allowed)?,
                reference,
                prefix: format!("{prefix}{path}/"),
            });
        }
    }
    Ok(checkouts)
}

/// Each submodule's name with its value for one key, from `git config --null --list`.
fn settings<'a>(list: &'a str, key: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    list.split('\0').filter_map(move |setting| {
        let (name, value) = setting.split_once('\n')?;
        Some((name.strip_prefix("submodule.")?.strip_suffix(key)?, value))
    })
}

fn unexpected(git: &Git<'_>, command: &str, output: String) -> Error {
    Unusable::Git { command: command.to_owned(), url: net::redacted(git.url), code: Some(0), output }.into()
}

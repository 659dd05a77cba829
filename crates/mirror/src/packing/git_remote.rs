//! One git repository at one URL: what its refs point to, and the objects of any of its commits.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use model::{GitSource, is_commit_id};
use net::Url;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::contents::Budget;
use super::git::list;
use super::git_command::{Git, is_refused};
use super::git_objects::write_zip;
use crate::error::{Error, Missing, Unusable};

pub(crate) struct GitRemote {
    client: net::Client,
    url: Url,
    folder: TempDir,
    /// The commit for each branch and tag by its full name, and for `HEAD`.
    refs: HashMap<String, String>,
    /// The full name of the branch that `HEAD` points to.
    default_branch: Option<String>,
    /// Whether all branches and tags have been fetched with their history, which happens at most once.
    history: OnceCell<Result<(), Error>>,
}

/// What a source's `ref` stands for.
pub(crate) struct Target {
    /// It is abbreviated if no ref points to it.
    pub(crate) commit: String,
    /// The full name of a ref that points to it.
    name: Option<String>,
    pub(crate) is_branch: bool,
}

impl GitRemote {
    /// Asks for the repository's refs. Its objects will be kept in a new folder in `scratch`.
    pub(crate) async fn connect(client: &net::Client, url: &Url, scratch: &Path) -> Result<Self, Error> {
        let folder = tempfile::tempdir_in(scratch)?;
        let git = Git { client, url, folder: &folder.path().join("refs") };
        // Outside a repository of our own, git would read the configuration of one that contains the cache.
        git.start_anew(&[]).await?;
        let arguments = ["ls-remote", "--symref", "--", url.as_str(), "HEAD", "refs/heads/*", "refs/tags/*"];
        let listed = Box::pin(git.retry(|| git.transfer(&arguments, ""))).await?;
        // An annotated tag is followed by its commit, under the name `TAG^{}`.
        let refs = listed.lines().filter_map(|line| line.split_once('\t')).filter(|(id, _)| is_commit_id(id));
        let refs = refs.map(|(id, name)| (name.trim_end_matches("^{}").to_owned(), id.to_owned())).collect();
        let default_branch =
            listed.lines().find_map(|line| Some(line.strip_prefix("ref: ")?.strip_suffix("\tHEAD")?.to_owned()));
        Ok(Self { client: client.clone(), url: url.clone(), folder, refs, default_branch, history: OnceCell::new() })
    }

    /// In the order of `git checkout` in a fresh clone: a full commit ID, the default branch, a tag, another branch, and an
    /// abbreviated ID.
    pub(crate) fn target(&self, reference: &str) -> Result<Target, Error> {
        let is_full_id = is_commit_id(reference) && reference.len() == self.id_length();
        let branch = reference.strip_prefix("origin/").unwrap_or(reference);
        let names = [
            self.default_branch
                .clone()
                .filter(|name| name.strip_prefix("refs/heads/") == Some(reference))
                .unwrap_or_default(),
            if branch == GitSource::DEFAULT_BRANCH { branch } else { reference }.to_owned(),
            format!("refs/{reference}"),
            format!("refs/tags/{reference}"),
            format!("refs/heads/{reference}"),
            format!("refs/heads/{branch}"),
        ];
        match names.into_iter().find(|name| self.refs.contains_key(name)).filter(|_| !is_full_id) {
            Some(name) => Ok(Target {
                commit: self.refs[&name].clone(),
                is_branch: name == GitSource::DEFAULT_BRANCH || name.starts_with("refs/heads/"),
                name: Some(name),
            }),
            None if is_commit_id(reference) => Ok(self.target_of_id(reference)),
            None => Err(self.missing(reference)),
        }
    }

    pub(crate) fn target_of_id(&self, id: &str) -> Target {
        let id = id.to_ascii_lowercase();
        match self.refs.iter().filter(|(_, commit)| commit.starts_with(&id)).min() {
            Some((name, commit)) if self.refs.values().all(|other| other == commit || !other.starts_with(&id)) => {
                Target { commit: commit.clone(), name: Some(name.clone()), is_branch: false }
            }
            _ => Target { commit: id, name: None, is_branch: false },
        }
    }

    /// Writes the commit and its tree to `zip`, and returns the commit's full ID.
    pub(crate) async fn pack(&self, target: &Target, zip: File) -> Result<String, Error> {
        let own = tempfile::tempdir_in(self.folder.path())?;
        let (folder, commit) = self.fetch_commit(target, own.path(), &[]).await?;
        let git = Git { client: &self.client, url: &self.url, folder: &folder };
        if !commit.starts_with(&target.commit) {
            return Err(Unusable::TagObject { id: target.commit.clone(), commit }.into());
        }
        let mut objects = list(&git, &commit, &mut Budget::default()).await?.objects;
        objects
            .extend([git.run(&["rev-parse", &format!("{commit}^{{tree}}")]).await?.trim().to_owned(), commit.clone()]);
        let batch =
            git.save(&["cat-file", "--batch"], &objects.iter().flat_map(|id| [id, "\n"]).collect::<String>()).await?;
        oci::blocking(move || write_zip(batch, zip)).await?;
        Ok(commit)
    }

    /// The time of the commit, in seconds since 1970. Its files are not fetched, unless the server cannot leave them out.
    pub(crate) async fn committed_at(&self, target: &Target) -> Result<Option<u64>, Error> {
        let own = tempfile::tempdir_in(self.folder.path())?;
        let (folder, commit) = self.fetch_commit(target, own.path(), &["--filter=tree:0"]).await?;
        Git { client: &self.client, url: &self.url, folder: &folder }.committed_at(&commit).await
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// Returns the repository that has the commit, and its full ID. `own` and `options` are for a fetch of it alone.
    async fn fetch_commit(&self, target: &Target, own: &Path, options: &[&str]) -> Result<(PathBuf, String), Error> {
        let (shallow, history) = (own.join("commit"), self.folder.path().join("history"));
        // No server accepts an abbreviated ID, and not every one allows a single commit or a shallow fetch.
        if target.commit.len() == self.id_length() && !self.history.initialized() {
            let git = Git { client: &self.client, url: &self.url, folder: &shallow };
            let name = target.name.as_deref().unwrap_or(&target.commit);
            let outcome = self.fetch(&git, &[&["--depth=1"], options].concat(), &[name]).await;
            if !is_refused(&outcome) {
                outcome?;
                if let Some(commit) = git.commit_id(&target.commit).await? {
                    return Ok((shallow, commit));
                }
            }
        }
        let git = Git { client: &self.client, url: &self.url, folder: &history };
        let all = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        self.history.get_or_init(|| self.fetch(&git, &["--update-head-ok"], &all)).await.clone()?;
        let commit = git.commit_id(&target.commit).await?.ok_or_else(|| self.missing(&target.commit))?;
        Ok((history, commit))
    }

    /// A filter saves the remote's name in the repository, so that name is not the URL.
    ///
    /// The URL is only an argument, so that a password in it is never written to a file.
    async fn fetch(&self, git: &Git<'_>, options: &[&str], refs: &[&str]) -> Result<(), Error> {
        let format = if self.id_length() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        let remote = format!("remote.tofumirror.url={}", self.url);
        // The progress reports show that a server is alive while it prepares a large pack.
        let start = ["-c", &remote, "fetch", "--progress", "--no-tags"];
        let arguments = [&start, options, &["--", "tofumirror"], refs].concat();
        let attempt = || async {
            git.start_anew(&[format]).await?;
            git.transfer(&arguments, "").await.map(drop)
        };
        Box::pin(git.retry(attempt)).await
    }

    fn id_length(&self) -> usize {
        self.refs.values().next().map_or(40, String::len)
    }

    fn missing(&self, reference: &str) -> Error {
        Missing::GitSourceReference { url: net::redacted(&self.url), reference: reference.to_owned() }.into()
    }
}

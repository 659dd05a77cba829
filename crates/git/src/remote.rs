//! One git repository at one URL, and the one way to fetch a commit from it.

use std::fs::File;
use std::path::{Path, PathBuf};

use model::GitVersion;
use net::Url;
use package::Budget;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::access::REMOTE;
use crate::command::Git;
use crate::error::Error;
use crate::files::commit_time;
use crate::location::Location;
use crate::object_zip::write_zip;
use crate::remote_refs::{RemoteRefs, Target};
use crate::tree::list;

pub struct Remote {
    client: net::Client,
    location: Location,
    folder: TempDir,
    refs: OnceCell<RemoteRefs>,
    /// Whether all branches and tags have been fetched with their history, which happens at most once.
    history: OnceCell<Result<(), Error>>,
}

/// The folder of a repository, and the full ID of the commit that was fetched into it.
type Fetched = (PathBuf, String);

impl Remote {
    /// Its objects will be kept in a new folder in `scratch`.
    pub(crate) fn new(client: &net::Client, location: &Location, scratch: &Path) -> Result<Self, Error> {
        let folder = tempfile::tempdir_in(scratch)?;
        Ok(Self {
            client: client.clone(),
            location: location.clone(),
            folder,
            refs: OnceCell::new(),
            history: OnceCell::new(),
        })
    }

    /// Fails unless the repository's refs can be listed. Its objects will be kept in a new folder in `scratch`.
    pub async fn connect(client: &net::Client, location: &Location, scratch: &Path) -> Result<Self, Error> {
        let remote = Self::new(client, location, scratch)?;
        remote.refs().await?;
        Ok(remote)
    }

    pub fn url(&self) -> &Url {
        &self.location.url
    }

    /// What a source's `ref` stands for now.
    pub async fn target(&self, reference: &str) -> Result<Target, Error> {
        self.refs().await?.target(reference).ok_or_else(|| self.missing(reference))
    }

    /// Like [`Remote::target`], but a version of a branch stands for the commit that it names.
    pub async fn target_of(&self, version: &GitVersion) -> Result<Target, Error> {
        match version.head() {
            Some(head) => Ok(self.refs().await?.target_of_id(head.commit())),
            None => self.target(version.git_ref().name()).await,
        }
    }

    /// In no particular order.
    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        Ok(self.refs().await?.tags())
    }

    /// Whether the tag has the name of a branch that is at another commit. A shallow clone takes that branch.
    pub async fn is_shadowed(&self, tag: &str) -> Result<bool, Error> {
        let refs = self.refs().await?;
        let [tag, branch] = ["tags", "heads"].map(|kind| refs.target(&format!("refs/{kind}/{tag}")));
        Ok(tag.zip(branch).is_some_and(|(tag, branch)| tag.commit != branch.commit))
    }

    /// Writes the commit and its tree to `zip`, and returns the commit's full ID and its time.
    pub async fn pack(&self, target: &Target, zip: File) -> Result<(String, u64), Error> {
        let own = tempfile::tempdir_in(self.folder.path())?;
        let (folder, commit) = self.fetch_target(target, own.path(), &[]).await?;
        let git = self.git(&folder);
        if !commit.starts_with(&target.commit) {
            return Err(Error::TagObject { id: target.commit.clone(), commit });
        }
        let mut objects = list(&git, &commit, &mut Budget::default()).await?.objects;
        objects
            .extend([git.run(&["rev-parse", &format!("{commit}^{{tree}}")]).await?.trim().to_owned(), commit.clone()]);
        let batch =
            git.save(&["cat-file", "--batch"], &objects.iter().flat_map(|id| [id, "\n"]).collect::<String>()).await?;
        oci::blocking(move || write_zip(batch, zip)).await?;
        let time = commit_time(&git.run(&["cat-file", "commit", &commit]).await?);
        Ok((commit, time))
    }

    /// The time of the commit, in seconds since 1970. Its files are not fetched, unless the server cannot leave them out.
    pub async fn committed_at(&self, target: &Target) -> Result<Option<u64>, Error> {
        let own = tempfile::tempdir_in(self.folder.path())?;
        let (folder, commit) = self.fetch_target(target, own.path(), &["--filter=tree:0"]).await?;
        self.git(&folder).committed_at(&commit).await
    }

    /// Fetches one ref into a repository that is left in the scratch folder.
    ///
    /// The refs are listed only if the server does not give it at once, which saves a connection for most modules.
    pub(crate) async fn into_repository_with(self, reference: &str) -> Result<Fetched, Error> {
        let own = self.folder.path();
        let fetched = match self.fetch_alone(own, &[], reference, "FETCH_HEAD").await? {
            Some(fetched) => fetched,
            None => self.fetch_target(&self.target(reference).await?, own, &[]).await?,
        };
        drop(self.folder.keep());
        Ok(fetched)
    }

    async fn refs(&self) -> Result<&RemoteRefs, Error> {
        let list = async || {
            let folder = self.folder.path().join("refs");
            let git = self.git(&folder);
            // Outside a repository of our own, git would read the configuration of one that contains the cache.
            git.start_anew(&[]).await?;
            let arguments = ["ls-remote", "--symref", "--", REMOTE, "HEAD", "refs/heads/*", "refs/tags/*"];
            Ok(RemoteRefs::parse(&Box::pin(git.retry(|| git.transfer(&arguments, ""))).await?))
        };
        self.refs.get_or_try_init(list).await
    }

    /// `own` and `options` are for a fetch of the commit alone.
    async fn fetch_target(&self, target: &Target, own: &Path, options: &[&str]) -> Result<Fetched, Error> {
        // No server accepts an abbreviated ID.
        if target.commit.len() == self.refs().await?.id_length()
            && !self.history.initialized()
            && let Some(fetched) =
                self.fetch_alone(own, options, target.name.as_ref().unwrap_or(&target.commit), &target.commit).await?
        {
            return Ok(fetched);
        }
        let folder = self.folder.path().join("history");
        let (git, all) = (self.git(&folder), ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
        self.history.get_or_init(|| self.fetch(&git, &["--update-head-ok"], &all)).await.clone()?;
        let commit = git.commit_id(&target.commit).await?.ok_or_else(|| self.missing(&target.commit))?;
        Ok((folder, commit))
    }

    /// Fetches `name` without its history, and looks for `commit` in that.
    ///
    /// `None` if that fails, since not every server allows a single commit or a shallow fetch.
    async fn fetch_alone(
        &self,
        own: &Path,
        options: &[&str],
        name: &str,
        commit: &str,
    ) -> Result<Option<Fetched>, Error> {
        let folder = own.join("commit");
        let git = self.git(&folder);
        match self.fetch(&git, &[&["--depth=1"], options].concat(), &[name]).await {
            Ok(()) => Ok(git.commit_id(commit).await?.map(|commit| (folder.clone(), commit))),
            Err(Error::Failed { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn fetch(&self, git: &Git<'_>, options: &[&str], refs: &[&str]) -> Result<(), Error> {
        let is_sha256 = self.refs.get().is_some_and(|refs| refs.id_length() == 64);
        let format = if is_sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
        // The progress reports show that a server is alive while it prepares a large pack.
        let arguments = [&["fetch", "--progress", "--no-tags"], options, &["--", REMOTE], refs].concat();
        let attempt = || async {
            git.start_anew(&[format]).await?;
            git.transfer(&arguments, "").await.map(drop)
        };
        Box::pin(git.retry(attempt)).await
    }

    fn git<'a>(&'a self, folder: &'a Path) -> Git<'a> {
        Git { client: &self.client, location: &self.location, folder }
    }

    fn missing(&self, reference: &str) -> Error {
        Error::NoSuchRef { url: net::redacted(self.url()), reference: reference.to_owned() }
    }
}

//! Checks out a module with the user's own `git`, so that their credentials, proxies and CAs apply.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use net::{Cause, Url};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::contents::Budget;
use super::location::git_url;
use crate::error::{Error, Missing, Unusable};

/// What git prints when the network, rather than the request, is at fault.
const TRANSIENT: [&str; 6] =
    ["returned error: 5", "returned error: 429", "Failed to connect", "early EOF", "RPC failed", "too slow"];

/// No real module comes near this, and a repository that is its own submodule would otherwise never finish.
const MAX_SUBMODULES: usize = 100;

/// One repository to check out: the module's, or a submodule.
struct Checkout {
    url: Url,
    reference: String,
    folder: PathBuf,
}

struct Git<'a> {
    client: &'a net::Client,
    url: &'a Url,
    folder: &'a Path,
}

/// Submodules are not left to `git submodule update`, so that their URLs and sizes are checked like the module's.
pub(crate) async fn check_out(
    client: &net::Client,
    url: &Url,
    reference: Option<&str>,
    folder: &Path,
) -> Result<(), Error> {
    let reference = reference.unwrap_or("HEAD").to_owned();
    let (mut pending, mut budget) =
        (vec![Checkout { url: url.clone(), reference, folder: folder.to_owned() }], Budget::default());
    for _ in 0..=MAX_SUBMODULES {
        let Some(Checkout { url, reference, folder }) = pending.pop() else { return Ok(()) };
        let git = Git { client, url: &url, folder: &folder };
        let commit = git.fetch(&reference).await?;
        let links = git.measure(&commit, &mut budget).await?;
        git.run(&["checkout", "--quiet", "--detach", &commit]).await?;
        if !links.is_empty() && folder.join(".gitmodules").is_file() {
            pending.extend(git.submodules(links).await?);
        }
    }
    Err(Unusable::TooManySubmodules(MAX_SUBMODULES).into())
}

impl Git<'_> {
    /// Returns the commit's hash.
    async fn fetch(&self, reference: &str) -> Result<String, Error> {
        self.run(&["init", "--quiet", "--template="]).await?;
        self.run(&["remote", "add", "--", "origin", self.url.as_str()]).await?;
        // Not every server allows fetching a single commit, and none accepts an abbreviated hash.
        let mut outcome = self.run(&["fetch", "--quiet", "--depth=1", "--", "origin", reference]).await;
        if matches!(outcome, Err(Error::Unusable(_))) {
            outcome = self.run(&["fetch", "--quiet", "--", "origin", reference]).await;
        }
        let fetched = match outcome {
            Err(Error::Unusable(_)) => self.run(&["fetch", "--quiet", "--tags", "origin"]).await.map(|_| reference)?,
            outcome => outcome.map(|_| "FETCH_HEAD")?,
        };
        let commit = self
            .run(&["rev-parse", "--verify", &format!("{fetched}^{{commit}}")])
            .await
            .map_err(|_| Missing::GitReference { url: net::redacted(self.url), reference: reference.to_owned() })?;
        Ok(commit.trim().to_owned())
    }

    /// `links` has the commit for each submodule's path.
    async fn submodules(&self, mut links: HashMap<String, String>) -> Result<Vec<Checkout>, Error> {
        // This resolves relative URLs, into the repository's own configuration.
        self.run(&["submodule", "--quiet", "init"]).await?;
        let paths = self.run(&["config", "--null", "--list", "--no-includes", "--file=.gitmodules"]).await?;
        let local = self.run(&["config", "--null", "--list", "--local"]).await?;
        let mut urls: HashMap<_, _> = settings(&local, ".url").collect();
        for (name, _) in settings(&local, ".update").filter(|(_, update)| *update == "none") {
            urls.remove(name);
        }
        let (root, mut checkouts) = (fs_err::canonicalize(self.folder)?, Vec::new());
        for (name, path) in settings(&paths, ".path") {
            let (Some(commit), Some(url)) = (links.remove(path), urls.get(name)) else { continue };
            let not_allowed = |reason| Unusable::Submodule { path: path.to_owned(), reason };
            // The checkout has made an empty folder there, unless a crafted tree has a link by the same name.
            let folder = fs_err::canonicalize(root.join(path))?;
            if folder != root.join(path) {
                return Err(not_allowed("its folder is a link").into());
            }
            checkouts.push(Checkout { url: git_url(url).map_err(not_allowed)?, reference: commit, folder });
        }
        Ok(checkouts)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let stall = format!("http.lowSpeedTime={}", self.client.settings().timeout.as_secs());
        let mut command = Command::new("git");
        // The first four keep the bytes independent of the user's configuration.
        for setting in [
            "core.autocrlf=false",
            "core.eol=lf",
            "core.symlinks=true",
            "core.attributesFile=",
            "core.hooksPath=/dev/null",
            "http.lowSpeedLimit=1",
            &stall,
        ] {
            command.arg("-c").arg(setting);
        }
        // The allowed protocols apply to redirects too.
        command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh").env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        // A git hook that runs us sets these to the user's own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(self.folder).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let attempt = || async {
            let output = match self.command(arguments).output().await {
                Ok(output) if output.status.success() => {
                    return Ok(Ok(String::from_utf8_lossy(&output.stdout).into_owned()));
                }
                Ok(output) => output,
                Err(error) => return Ok(Err(not_started(&error))),
            };
            let mut said = String::from_utf8_lossy(&output.stderr).replace(self.url.as_str(), &net::redacted(self.url));
            said = said.split_whitespace().collect::<Vec<_>>().join(" ");
            if let Some(password) = self.url.password() {
                said = said.replace(password, "<secret>");
            }
            if TRANSIENT.iter().any(|sign| said.contains(sign)) {
                return Err(net::Error::new(self.url, Cause::Broken(said)));
            }
            Ok(Err(
                Unusable::Git { command: arguments[0].to_owned(), url: net::redacted(self.url), output: said }.into()
            ))
        };
        self.client.retry(self.url, attempt).await?
    }

    /// A few kilobytes of git objects can describe a tree of any size, so it is measured before it is written.
    /// Returns the commit for each submodule's path.
    async fn measure(&self, commit: &str, budget: &mut Budget) -> Result<HashMap<String, String>, Error> {
        let mut command = self.command(&["ls-tree", "-r", "-t", "-z", "--long", commit]);
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(|error| not_started(&error))?;
        let (mut entries, mut links) =
            (BufReader::new(child.stdout.take().expect("it is piped")).split(0), HashMap::new());
        while let Some(entry) = entries.next_segment().await? {
            let entry = String::from_utf8_lossy(&entry);
            let (fields, path) = entry.split_once('\t').unwrap_or_default();
            let [_mode, kind, hash, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            budget.spend(size.parse().unwrap_or(0))?;
            if kind == "commit" {
                links.insert(path.to_owned(), hash.to_owned());
            }
        }
        Ok(links)
    }
}

/// Each submodule's name with its value for one key, from `git config --null --list`.
fn settings<'a>(list: &'a str, key: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    list.split('\0').filter_map(move |setting| {
        let (name, value) = setting.split_once('\n')?;
        Some((name.strip_prefix("submodule.")?.strip_suffix(key)?, value))
    })
}

fn not_started(error: &std::io::Error) -> Error {
    Missing::GitProgram(error.to_string()).into()
}

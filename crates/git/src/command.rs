//! Runs the user's own `git`, so that their credentials, proxies, CAs and `ssh` command apply.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use net::Cause;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStdout, Command};
use tokio::time::Instant;

use crate::access::{Access, REMOTE};
use crate::error::Error;
use crate::location::Location;
use crate::process::Process;
use package::MAX_ZIP_SIZE;

/// What git and ssh print when the network, rather than the request, is at fault.
const TRANSIENT: [&str; 8] = [
    "returned error: 5",
    "returned error: 429",
    "Failed to connect",
    "early EOF",
    "RPC failed",
    "too slow",
    "Connection reset",
    "Connection timed out",
];

const REJECTED_LOGIN: &str = "Authentication failed";

const SETTINGS: [&str; 12] = [
    // The files must not depend on the user's configuration or file system.
    "core.autocrlf=false",
    "core.eol=lf",
    "core.attributesFile=",
    "core.ignoreCase=false",
    "core.longPaths=true",
    "core.hooksPath=/dev/null",
    // Nothing may keep running in the background.
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // A download stays one file, whose growth is cheap to watch.
    "fetch.unpackLimit=1",
    "fetch.recurseSubmodules=false",
    "color.ui=false",
];

const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// How much of the end of git's messages is read.
const MESSAGE_LIMIT: u64 = 8 << 10;
/// Enough for a million refs.
const OUTPUT_LIMIT: u64 = 128 << 20;

/// The repository in `folder`, whose remote is at `location`.
pub(crate) struct Git<'a> {
    pub(crate) client: &'a net::Client,
    pub(crate) location: &'a Location,
    pub(crate) folder: &'a Path,
}

impl Git<'_> {
    /// Makes the folder an empty repository. A retry needs that too, as a git that was stopped leaves its lock files.
    pub(crate) async fn start_anew(&self, options: &[&str]) -> Result<(), Error> {
        let folder = self.folder.to_owned();
        if folder.exists() {
            oci::blocking(move || fs_err::remove_dir_all(folder)).await?;
        }
        fs_err::create_dir(self.folder)?;
        self.run(&[&["init", "--quiet", "--template="], options].concat()).await.map(drop)
    }

    /// The full ID of the commit that `name` leads to, if the repository has it.
    pub(crate) async fn commit_id(&self, name: &str) -> Result<Option<String>, Error> {
        match self.run(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).await {
            Err(Error::Failed { code: Some(1), .. }) => Ok(None),
            commit => Ok(Some(commit?.trim().to_owned())),
        }
    }

    /// In seconds since 1970. It needs no object but the commit.
    pub(crate) async fn committed_at(&self, commit: &str) -> Result<Option<u64>, Error> {
        let line = self.run(&["rev-list", "--timestamp", "--no-walk", commit, "--"]).await?;
        Ok(line.split(' ').next().and_then(|time| time.parse().ok()))
    }

    /// Runs a command that needs no network, and returns its output.
    pub(crate) async fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        self.execute(&Access::default(), arguments, Stdio::null(), &self.temporary_file()?, read_text).await
    }

    /// Like [`Git::run`], but passes on each NUL-terminated record as it comes. An error from `each` stops git.
    pub(crate) async fn records(
        &self,
        arguments: &[&str],
        mut each: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let read = |stdout| async move {
            let mut records = BufReader::new(stdout).split(0);
            while let Some(record) = records.next_segment().await? {
                each(&record)?;
            }
            Ok(())
        };
        self.execute(&Access::default(), arguments, Stdio::null(), &self.temporary_file()?, read).await
    }

    /// Like [`Git::run`], for output that may be large. The file is at its start.
    pub(crate) async fn save(&self, arguments: &[&str], input: &str) -> Result<File, Error> {
        let mut file = self.temporary_file()?;
        let mut output = tokio::fs::File::from_std(file.try_clone()?);
        let copy = |stdout| async move {
            let size =
                tokio::io::copy_buf(&mut BufReader::with_capacity(1 << 18, stdout).take(MAX_ZIP_SIZE), &mut output)
                    .await?;
            if size < MAX_ZIP_SIZE { Ok(()) } else { Err(package::Unusable::ModuleTooLarge.into()) }
        };
        self.execute(&Access::default(), arguments, self.input(input)?, &self.temporary_file()?, copy).await?;
        file.rewind()?;
        Ok(file)
    }

    /// Runs a command that may download from the remote [`REMOTE`].
    pub(crate) async fn transfer(&self, arguments: &[&str], input: &str) -> Result<String, Error> {
        let (url, messages) = (self.location.text(), self.temporary_file()?);
        let (access, ask) = (Access::to(&url), ["ls-remote", "--get-url", REMOTE]);
        let rewritten = self.execute(&access, &ask, Stdio::null(), &messages, read_text).await?;
        let mut attempts = Access::attempts(&url, rewritten.trim_end()).into_iter().peekable();
        loop {
            match self.watched(&attempts.next().expect("there is another attempt"), arguments, input).await {
                Err(Error::Failed { output, .. }) if output.contains(REJECTED_LOGIN) && attempts.peek().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    /// For output that is not what a command which has succeeded should print.
    pub(crate) fn unexpected(&self, command: &str, output: String) -> Error {
        Error::Failed { command: command.to_owned(), url: net::redacted(&self.location.url), code: Some(0), output }
    }

    /// Stops the command if it makes no progress or writes too much.
    ///
    /// git has no such limits for SSH, and options for `ssh` would replace the user's own command.
    async fn watched(&self, access: &Access, arguments: &[&str], input: &str) -> Result<String, Error> {
        let (stdin, messages, before) = (self.input(input)?, self.temporary_file()?, self.size().await);
        let written = async || {
            let written = self.size().await.saturating_sub(before) + messages.metadata()?.len();
            if written > MAX_ZIP_SIZE {
                return Err(Error::DownloadTooLarge { url: net::redacted(&self.location.url) });
            }
            Ok(written)
        };
        let watch = async {
            let (timeout, mut seen, mut since) = (self.client.settings().timeout, 0, Instant::now());
            while since.elapsed() < timeout {
                tokio::time::sleep(WATCH_INTERVAL).await;
                let now = written().await?;
                if now != seen {
                    (seen, since) = (now, Instant::now());
                }
            }
            Err(Error::from(net::Error::new(&self.location.url, Cause::Stalled(timeout))))
        };
        let output = tokio::select! {
            biased;
            output = self.execute(access, arguments, stdin, &messages, read_text) => output,
            failure = watch => failure,
        }?;
        written().await.map(|_| output)
    }

    /// Repeats `attempt` after a network failure, by the policy for all requests.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let attempt = || async {
            match attempt().await {
                Err(Error::Network(error)) => Err(error),
                outcome => Ok(outcome),
            }
        };
        self.client.retry(&self.location.url, attempt).await?
    }

    /// `messages` is a file, because a pipe would stay open for as long as a shared SSH connection does.
    async fn execute<T, F: Future<Output = Result<T, Error>>>(
        &self,
        access: &Access,
        arguments: &[&str],
        input: Stdio,
        messages: &File,
        read: impl FnOnce(ChildStdout) -> F,
    ) -> Result<T, Error> {
        let started = Process::spawn(self.command(access, arguments).stdin(input).stderr(messages.try_clone()?));
        let (process, stdout) = started.map_err(|error| Error::NoProgram(error.to_string()))?;
        let output = read(stdout).await?;
        let status = process.wait().await?;
        if status.success() {
            return Ok(output);
        }
        let said = self.last_words(messages)?;
        if TRANSIENT.iter().any(|sign| said.contains(sign)) {
            return Err(net::Error::new(&self.location.url, Cause::Broken(said)).into());
        }
        let output = if said.is_empty() { status.to_string() } else { said };
        let (command, url) = (arguments[0].to_owned(), net::redacted(&self.location.url));
        Err(Error::Failed { command, url, code: status.code(), output })
    }

    fn command(&self, access: &Access, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).current_dir(self.folder);
        access.add_to(&mut command);
        command.args(arguments);
        // The allowed protocols apply to redirects too.
        command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh").env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        // A git hook that runs us sets these to the user's own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(name);
        }
        command.envs(self.path_from_caller().map(|path| ("GIT_DIR", path)));
        command
    }

    /// The repository's path, written to start in the folder of the root module, where tofu would have cloned it.
    ///
    /// git matches `includeIf gitdir:` patterns against this text too, and takes a `..` in it literally.
    fn path_from_caller(&self) -> Option<PathBuf> {
        let caller = self.location.caller.as_ref()?;
        let repository = self.folder.join(".git").canonicalize().ok()?;
        let shared = caller.ancestors().find(|above| repository.starts_with(above))?;
        let up = caller.strip_prefix(shared).ok()?.iter().map(|_| OsStr::new(".."));
        let rest: PathBuf = up.chain(repository.strip_prefix(shared).ok()?).collect();
        Some(caller.join(rest))
    }

    /// The end of git's messages on one line, without progress reports or secrets.
    fn last_words(&self, mut messages: &File) -> io::Result<String> {
        let (start, mut bytes) = (messages.metadata()?.len().saturating_sub(MESSAGE_LIMIT), Vec::new());
        messages.seek(SeekFrom::Start(start))?;
        messages.take(MESSAGE_LIMIT).read_to_end(&mut bytes)?;
        let text =
            String::from_utf8_lossy(&bytes).replace(self.location.url.as_str(), &net::redacted(&self.location.url));
        // A line that is cut off could start in the middle of a password.
        let lines = text.split(['\r', '\n']).skip(usize::from(start > 0));
        let is_progress = |line: &&str| ["% (", ", done.", "remote: Total"].iter().any(|sign| line.contains(sign));
        let words = lines.filter(|line| !is_progress(line) || line.contains("fatal:")).flat_map(str::split_whitespace);
        let said = words.map(without_user).collect::<Vec<_>>().join(" ");
        Ok(self.location.url.password().map(|password| said.replace(password, "<secret>")).unwrap_or(said))
    }

    fn input(&self, text: &str) -> io::Result<Stdio> {
        let mut file = self.temporary_file()?;
        file.write_all(text.as_bytes()).and_then(|()| file.rewind())?;
        Ok(file.into())
    }

    fn temporary_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(self.folder.parent().expect("a repository is in a temporary folder"))
    }

    async fn size(&self) -> u64 {
        let folder = self.folder.to_owned();
        oci::blocking(move || io::Result::Ok(size_of_folder(&folder))).await.unwrap_or(0)
    }
}

async fn read_text(stdout: ChildStdout) -> Result<String, Error> {
    let mut bytes = Vec::new();
    if stdout.take(OUTPUT_LIMIT).read_to_end(&mut bytes).await? as u64 == OUTPUT_LIMIT {
        return Err(Error::OutputTooLarge);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// git quotes a URL with its user name, which for GitHub is usually a token.
fn without_user(word: &str) -> String {
    match word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://{rest}"),
        None => word.to_owned(),
    }
}

/// git renames and removes files all the while, so what cannot be read counts as empty.
fn size_of_folder(folder: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => size_of_folder(&entry.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}

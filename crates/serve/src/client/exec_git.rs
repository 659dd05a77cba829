//! The git configuration that the command of an `exec` runs with.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use logins::Environment;
use model::DirectPrefix;
use net::Url;

use super::endpoint::Endpoint;
use super::private_file;
use crate::git_rewrites::{GitRewrites, UserRewrites};

const GIT_WAIT: Duration = Duration::from_secs(2);
const WRAPPER: &str = include_str!("git-wrapper.sh");

pub(super) struct GitConfig {
    folder: PathBuf,
    direct: Vec<DirectPrefix>,
    user: UserRewrites,
    endpoint: OnceLock<Endpoint>,
    /// Further repositories that are fetched from their origin, as their sources spell them.
    direct_urls: Mutex<BTreeSet<Url>>,
}

impl GitConfig {
    /// Reads the user's own `insteadOf` settings. There are none if git cannot be run.
    pub(super) async fn new(folder: &Path, direct: &[DirectPrefix]) -> Self {
        let mut command = tokio::process::Command::new("git");
        command.args(["config", "--null", "--get-regexp", UserRewrites::KEYS]).stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(GIT_WAIT, command.output()).await;
        let user =
            output.ok().and_then(Result::ok).map(|output| UserRewrites::parse(&output.stdout)).unwrap_or_default();
        Self {
            folder: folder.to_owned(),
            direct: direct.to_vec(),
            user,
            endpoint: OnceLock::new(),
            direct_urls: Mutex::default(),
        }
    }

    /// Returns the variables that make git read the configuration after all else.
    pub(super) fn start(&self, environment: &Environment, endpoint: &Endpoint) -> io::Result<Vec<(String, OsString)>> {
        self.endpoint.get_or_init(|| endpoint.clone());
        let count: usize = environment.text("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        let include = format!("GIT_CONFIG_VALUE_{count}");
        let mut variables = vec![
            ("GIT_CONFIG_COUNT".to_owned(), count.saturating_add(1).to_string().into()),
            (format!("GIT_CONFIG_KEY_{count}"), "include.path".into()),
            (include.clone(), self.file().into()),
        ];
        let allowed = environment.text("GIT_ALLOW_PROTOCOL");
        variables.extend(allowed.map(|allowed| ("GIT_ALLOW_PROTOCOL".to_owned(), format!("{allowed}:http").into())));
        variables.extend(self.wrap(environment, &include, &base_of(endpoint))?.map(|path| ("PATH".to_owned(), path)));
        Ok(variables)
    }

    /// Writes the configuration, in which these repositories are now left alone too.
    pub(super) fn write(&self, direct_urls: impl IntoIterator<Item = Url>) -> io::Result<()> {
        let mut urls = self.direct_urls.lock().unwrap();
        urls.extend(direct_urls);
        let Some(endpoint) = self.endpoint.get() else { return Ok(()) };
        let (base, token) = (base_of(endpoint), &endpoint.token);
        let rewrites = GitRewrites::of_everything(&base, &self.user, &self.direct, &urls).text();
        // An empty value turns off the user's proxy and headers. Other users can see the URL, so it has no token.
        let http =
            format!("[http \"{base}\"]\n\tproxy =\n\textraHeader =\n\textraHeader = Authorization: Bearer {token}\n");
        private_file::replace(&self.file(), &format!("{rewrites}{http}[protocol \"http\"]\n\tallow = always\n"))
    }

    fn file(&self) -> PathBuf {
        self.folder.join("gitconfig")
    }

    /// Writes the wrapper for git, and returns a `PATH` that starts with it. `include` is the variable that it unsets.
    fn wrap(&self, environment: &Environment, include: &str, base: &str) -> io::Result<Option<OsString>> {
        let path: Vec<PathBuf> = environment.path("PATH").iter().flat_map(std::env::split_paths).collect();
        let git = path.iter().map(|folder| folder.join("git")).find(|git| git.is_absolute() && git.is_file());
        let Some(git) = git.as_deref().and_then(Path::to_str).filter(|_| cfg!(unix)) else { return Ok(None) };
        let variables = format!(
            "\nTOFUMIRROR_GIT='{}' TOFUMIRROR_INCLUDE={include} TOFUMIRROR_BASE='{base}'\n",
            git.replace('\'', r"'\''")
        );
        let folder = self.folder.join("bin");
        fs_err::create_dir(&folder)?;
        fs_err::write(folder.join("git"), WRAPPER.replacen('\n', &variables, 1))?;
        #[cfg(unix)]
        fs_err::set_permissions(folder.join("git"), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(std::env::join_paths([folder].into_iter().chain(path)).ok())
    }
}

fn base_of(endpoint: &Endpoint) -> String {
    format!("http://{}/git/", endpoint.http)
}

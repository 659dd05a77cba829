//! The git configuration that the command of an `exec` runs with.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use logins::Environment;
use model::DirectPrefix;
use net::Url;

use super::endpoint::Endpoint;
use super::private_file;
use super::redirects::Redirects;
use crate::git_rewrites::{GitRewrites, quoted};
use crate::user_git::UserGit;

const WRAPPER: &str = include_str!("git-wrapper.sh");

pub(super) struct GitConfig {
    folder: PathBuf,
    direct: Vec<DirectPrefix>,
    /// `None` if git cannot be run.
    user: Option<UserGit>,
    /// With the URLs of the repositories that are known to be mirrored.
    endpoint: OnceLock<(Endpoint, BTreeSet<Url>)>,
    /// Further repositories that are fetched from their origin, as their sources spell them.
    direct_urls: Mutex<BTreeSet<Url>>,
}

impl GitConfig {
    pub(super) async fn new(folder: &Path, direct: &[DirectPrefix]) -> Self {
        Self {
            folder: folder.to_owned(),
            direct: direct.to_vec(),
            user: UserGit::read().await,
            endpoint: OnceLock::new(),
            direct_urls: Mutex::default(),
        }
    }

    /// Writes the configuration, and returns the variables that make git read it after all else.
    pub(super) fn start(
        &self,
        environment: &Environment,
        endpoint: &Endpoint,
        redirects: &Redirects,
    ) -> io::Result<Vec<(String, OsString)>> {
        self.endpoint.get_or_init(|| (endpoint.clone(), redirects.git_urls.clone()));
        self.write(redirects.direct_urls.iter().cloned())?;
        let count: usize = environment.text("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        let include = format!("GIT_CONFIG_VALUE_{count}");
        let mut variables = vec![
            ("GIT_CONFIG_COUNT".to_owned(), count.saturating_add(1).to_string().into()),
            (format!("GIT_CONFIG_KEY_{count}"), "include.path".into()),
            (include.clone(), self.file().into()),
        ];
        if self.user.is_some() {
            variables.push(("GIT_CONFIG_SYSTEM".to_owned(), self.first_file().into()));
            variables.extend(
                environment.text("GIT_CONFIG_NOSYSTEM").map(|_| ("GIT_CONFIG_NOSYSTEM".to_owned(), "0".into())),
            );
        }
        let allowed = environment.text("GIT_ALLOW_PROTOCOL");
        variables.extend(allowed.map(|allowed| ("GIT_ALLOW_PROTOCOL".to_owned(), format!("{allowed}:http").into())));
        variables.extend(self.wrap(environment, &include, &base_of(endpoint))?.map(|path| ("PATH".to_owned(), path)));
        Ok(variables)
    }

    /// Writes the configuration, in which these repositories are now left alone too.
    pub(super) fn write(&self, direct_urls: impl IntoIterator<Item = Url>) -> io::Result<()> {
        let mut urls = self.direct_urls.lock().unwrap();
        urls.extend(direct_urls);
        let Some((endpoint, mirrored)) = self.endpoint.get() else { return Ok(()) };
        let (base, token) = (base_of(endpoint), &endpoint.token);
        let none = UserGit::default();
        let user = self.user.as_ref().unwrap_or(&none);
        let rewrites = GitRewrites::of_everything(&base, user, mirrored, &self.direct, &urls);
        let system = user.system_file.as_deref().map(std::path::absolute).transpose()?;
        let system = system.map(|file| format!("[include]\n\tpath = {}\n", quoted(&file.to_string_lossy())));
        private_file::replace(&self.first_file(), &(rewrites.precedence(&base) + &system.unwrap_or_default()))?;
        let rewrites = rewrites.text();
        // An empty value turns off the user's proxy and headers. Other users can see the URL, so it has no token.
        let http =
            format!("[http \"{base}\"]\n\tproxy =\n\textraHeader =\n\textraHeader = Authorization: Bearer {token}\n");
        private_file::replace(&self.file(), &format!("{rewrites}{http}[protocol \"http\"]\n\tallow = always\n"))
    }

    fn file(&self) -> PathBuf {
        self.folder.join("gitconfig")
    }

    /// Stands in for the system's configuration, which git reads before the user's.
    fn first_file(&self) -> PathBuf {
        self.folder.join("gitconfig-first")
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

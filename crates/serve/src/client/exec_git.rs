//! The git configuration that the command of an `exec` runs with.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use logins::Environment;
use model::DirectPrefix;
use net::Url;
use oci::TemporaryFolder;

use super::endpoint::Endpoint;
use super::private_file;
use super::redirects::Redirects;
use crate::git_rewrites::{GitRewrites, quoted};
use crate::inits::HEADER;
use crate::user_git::UserGit;

const WRAPPER: &str = include_str!("git-wrapper.sh");
/// The program beside the wrapper that tells it what has started git. Its argument is this process's ID.
pub const CALLER: &str = "tofumirror-caller";
const FILE: &str = "gitconfig";
/// git ignores a file to include that does not exist, and the wrapper knows this name.
const NO_FILE: &str = "gitconfig-none";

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

    /// Writes the configuration and, into `programs`, the wrapper. Returns the variables that make git read it after all else.
    pub(super) fn start(
        &self,
        environment: &Environment,
        endpoint: &Endpoint,
        redirects: &Redirects,
        programs: &Path,
    ) -> io::Result<Vec<(String, OsString)>> {
        self.endpoint.get_or_init(|| (endpoint.clone(), redirects.git_urls.clone()));
        self.write(redirects.direct_urls.iter().cloned())?;
        let count = count(environment);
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
        wrap(environment, &include, &base_of(endpoint), programs)?;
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

    /// Writes `file`, with which git tells the mirror the `number` of its `init`. Returns the variables for that.
    pub(super) fn for_init(
        &self,
        environment: &Environment,
        number: usize,
        file: &Path,
    ) -> io::Result<Vec<(String, OsString)>> {
        let Some((endpoint, _)) = self.endpoint.get() else { return Ok(Vec::new()) };
        let (own, base) = (quoted(&self.file().to_string_lossy()), base_of(endpoint));
        fs_err::write(
            file,
            format!("[include]\n\tpath = {own}\n[http \"{base}\"]\n\textraHeader = {HEADER}: {number}\n"),
        )?;
        let own = includes(environment).filter(|(_, included)| included.starts_with(&self.folder));
        Ok(own.map(|(name, _)| (name, file.into())).collect())
    }

    fn file(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    /// Stands in for the system's configuration, which git reads before the user's.
    fn first_file(&self) -> PathBuf {
        self.folder.join("gitconfig-first")
    }
}

/// The variables that decide whether git fetches from the mirror, for a program that runs within any number of `exec`s.
///
/// Only one that `installs` modules has a use for it. Any other may run a provisioner, whose clones are its own.
pub fn git_variables(environment: &Environment, installs: bool) -> Vec<(String, OsString)> {
    let file = if installs { FILE } else { NO_FILE };
    let included = includes(environment).map(|(name, included)| (name, included.with_file_name(file).into()));
    // The wrapper takes git for a hook's own, unless it was started by a program that was itself started in that hook.
    let hook = environment.text("TG_CTX_HOOK_NAME").filter(|_| installs);
    included.chain(hook.map(|hook| ("TOFUMIRROR_HOOK".to_owned(), hook.into()))).collect()
}

/// The variables that name a file of an `exec` for git to include, each with that file.
fn includes(environment: &Environment) -> impl Iterator<Item = (String, PathBuf)> {
    let names = (0..count(environment)).map(|number| format!("GIT_CONFIG_VALUE_{number}"));
    let files = names.map_while(|name| Some((PathBuf::from(environment.text_or_empty(&name)?), name)));
    files.filter(|(file, _)| file.parent().is_some_and(TemporaryFolder::is_one)).map(|(file, name)| (name, file))
}

fn count(environment: &Environment) -> usize {
    environment.text("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// Writes the wrapper for git into `folder`. `include` is the variable that it unsets.
fn wrap(environment: &Environment, include: &str, base: &str, folder: &Path) -> io::Result<()> {
    let git = environment.programs("git".as_ref()).find(|git| git.is_absolute());
    let Some(git) = git.as_deref().and_then(Path::to_str).filter(|_| cfg!(unix)) else { return Ok(()) };
    let (git, process) = (git.replace('\'', r"'\''"), std::process::id());
    let variables = format!(
        "\nTOFUMIRROR_GIT='{git}' TOFUMIRROR_INCLUDE={include} TOFUMIRROR_INCLUDED=${include} TOFUMIRROR_BASE='{base}'\n\
         TOFUMIRROR_CALLER=${{0%/*}}/{CALLER} TOFUMIRROR_PROCESS={process}\n"
    );
    fs_err::write(folder.join("git"), WRAPPER.replacen('\n', &variables, 1))?;
    #[cfg(unix)]
    fs_err::set_permissions(folder.join("git"), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

fn base_of(endpoint: &Endpoint) -> String {
    format!("http://{}/git/", endpoint.http)
}

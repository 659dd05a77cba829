//! The git configuration that the command runs with.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use model::{GitRewrites, UserRewrites};

use super::coverage::Coverage;
use super::endpoint::Endpoint;
use crate::context::Context;
use crate::environment::Environment;

const GIT_WAIT: Duration = Duration::from_secs(2);

/// The user's own `insteadOf` settings. There are none if git cannot be run.
pub(super) async fn user_rewrites() -> UserRewrites {
    let mut command = tokio::process::Command::new("git");
    command.args(["config", "--null", "--get-regexp", UserRewrites::KEYS]).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(GIT_WAIT, command.output()).await;
    output.ok().and_then(Result::ok).map(|output| UserRewrites::parse(&output.stdout)).unwrap_or_default()
}

/// The token is in a header, because other users can see the URL among git's arguments.
pub(super) fn config_text(context: &Context, coverage: &Coverage, user: &UserRewrites, endpoint: &Endpoint) -> String {
    let (base, token) = (format!("http://{}/git/", endpoint.http), &endpoint.token);
    let rewrites = GitRewrites::of_everything(&base, user, &context.config.settings.direct, &coverage.direct_urls);
    // An empty value turns off the user's proxy and the user's headers.
    format!(
        "{}[http \"{base}\"]\n\tproxy =\n\textraHeader =\n\textraHeader = Authorization: Bearer {token}\n",
        rewrites.text()
    )
}

/// The variables that make git read `file` after all else.
pub(super) fn variables(environment: &Environment, file: &Path) -> [(String, OsString); 3] {
    let count: usize = environment.text("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    [
        ("GIT_CONFIG_COUNT".to_owned(), count.saturating_add(1).to_string().into()),
        (format!("GIT_CONFIG_KEY_{count}"), "include.path".into()),
        (format!("GIT_CONFIG_VALUE_{count}"), file.into()),
    ]
}

/// Puts a wrapper for git into `folder`, and returns a `PATH` that starts with it.
///
/// When a unit's `ref` changes, Terragrunt fetches into an empty repository. git then rejects every commit that has no
/// history, unless it is given an option for which there is no setting.
pub(super) fn wrap(environment: &Environment, folder: &Path) -> io::Result<Option<OsString>> {
    let path: Vec<PathBuf> = environment.path("PATH").iter().flat_map(std::env::split_paths).collect();
    let git = path.iter().map(|folder| folder.join("git")).find(|git| git.is_absolute() && git.is_file());
    let Some(git) = git.as_deref().and_then(Path::to_str).filter(|_| cfg!(unix)) else { return Ok(None) };
    let script = format!(
        "#!/bin/sh\ncase ${{1-}} in fetch | pull) verb=$1; shift; set -- \"$verb\" --update-shallow \"$@\" ;; esac\nexec '{}' \"$@\"\n",
        git.replace('\'', r"'\''")
    );
    fs_err::create_dir(folder)?;
    fs_err::write(folder.join("git"), script)?;
    #[cfg(unix)]
    fs_err::set_permissions(folder.join("git"), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(std::env::join_paths([folder.to_owned()].into_iter().chain(path)).ok())
}

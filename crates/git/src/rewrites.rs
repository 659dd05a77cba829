//! The user's `insteadOf` rules, which decide what server a URL stands for.

use std::collections::BTreeSet;
use std::path::Path;

use net::Url;

use crate::command::Git;
use crate::error::Error;
use crate::location::Location;

/// The rules that apply in the folder `caller`, without their logins, which change from job to job.
///
/// A repository is made in a new folder in `scratch`. A git that cannot list rules downloads nothing either.
pub async fn url_rewrites(client: &net::Client, caller: &Path, scratch: &Path) -> Result<BTreeSet<String>, Error> {
    let own = tempfile::tempdir_in(scratch)?;
    let location = Location::from(Url::parse("https://tofumirror.invalid/").expect("it is a URL")).needed_in(caller);
    let git = Git { client, location: &location, folder: &own.path().join("rules") };
    let list = async {
        git.start_anew(&[]).await?;
        git.run(&["config", "--null", "--get-regexp", r"^url\..*\.insteadof$"]).await
    };
    Ok(list.await.unwrap_or_default().split_terminator('\0').map(without_login).collect())
}

fn without_login(rule: &str) -> String {
    let (key, prefix) = rule.split_once('\n').unwrap_or((rule, ""));
    format!("{} {prefix}", key.rsplit('@').next().unwrap_or(key))
}

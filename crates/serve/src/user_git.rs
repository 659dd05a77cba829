//! What the user's own git configuration says about URLs.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

/// Only a file that hangs makes git take this long.
const GIT_WAIT: Duration = Duration::from_secs(30);

/// Replacements by prefix.
pub(crate) type Rules = BTreeMap<String, String>;

/// The rules may contain tokens, so there is no `Debug`.
#[derive(Default)]
pub(crate) struct UserGit {
    pub(crate) fetch: Rules,
    pub(crate) push: Rules,
    /// The system's configuration, if git reads one that has any setting.
    pub(crate) system_file: Option<String>,
}

impl UserGit {
    /// `None` if git cannot be run.
    pub(crate) async fn read() -> Option<Self> {
        let mut command = tokio::process::Command::new("git");
        command.args(["config", "--null", "--show-scope", "--show-origin", "--list"]);
        let output = tokio::time::timeout(GIT_WAIT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
        output.ok()?.ok().filter(|output| output.status.success()).map(|output| Self::parse(&output.stdout))
    }

    fn parse(output: &[u8]) -> Self {
        let (text, mut user) = (String::from_utf8_lossy(output), Self::default());
        for [scope, origin, setting] in text.split('\0').collect::<Vec<_>>().as_chunks().0 {
            if *scope == "system" && user.system_file.is_none() {
                user.system_file = origin.strip_prefix("file:").map(str::to_owned);
            }
            let Some((key, prefix)) = setting.split_once('\n') else { continue };
            let (rules, base) = match key.strip_prefix("url.").and_then(|rest| rest.rsplit_once('.')) {
                Some((base, "insteadof")) => (&mut user.fetch, base),
                Some((base, "pushinsteadof")) => (&mut user.push, base),
                _ => continue,
            };
            rules.entry(prefix.to_owned()).or_insert_with(|| base.to_owned());
        }
        user
    }

    /// Where a fetch from `url` goes.
    pub(crate) fn fetched(&self, url: &str) -> String {
        rewritten(&self.fetch, url).unwrap_or_else(|| url.to_owned())
    }
}

/// `None` if no rule matches.
pub(crate) fn rewritten(rules: &Rules, url: &str) -> Option<String> {
    // Of the prefixes of one text, the longest sorts last.
    rules.iter().rev().find_map(|(prefix, base)| Some(format!("{base}{}", url.strip_prefix(prefix)?)))
}

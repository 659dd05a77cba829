//! A repository's URL in the spelling that git would be given for it, since the user's `insteadOf` rules compare text.

use std::path::{Path, PathBuf};

use model::git_url;
use net::Url;
use percent_encoding::percent_decode_str;

/// It may have credentials, so there is no `Debug`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub url: Url,
    /// What precedes the path in `USER@HOST:PATH`. Without a slash, that path starts in the user's home folder.
    scp_start: Option<String>,
    /// The folder of a root module that needs it, whose `includeIf gitdir:` rules apply.
    pub(crate) caller: Option<PathBuf>,
}

/// go-getter gives git a real URL, however a source is written.
impl From<Url> for Location {
    fn from(url: Url) -> Self {
        Self { url, scp_start: None, caller: None }
    }
}

impl Location {
    /// `folder` is the real path of a folder that exists.
    #[must_use]
    pub fn needed_in(self, folder: &Path) -> Self {
        Self { caller: Some(folder.to_owned()), ..self }
    }

    /// The `url` of a submodule of this repository. The error says why it is not allowed.
    pub(crate) fn join(&self, text: &str) -> Result<Self, &'static str> {
        if text.starts_with("./") || text.starts_with("../") {
            let mut joined = self.clone();
            joined.url.set_path(&format!("{}/{text}", self.url.path().trim_end_matches('/')));
            return Ok(joined);
        }
        let url = git_url(text)?;
        let own_login = format!("{}@{}", url.username(), url.host_str().unwrap_or_default());
        let scp = text.split_once(':').filter(|(login, _)| login.eq_ignore_ascii_case(&own_login));
        let scp_start = scp.map(|(login, path)| format!("{login}:{}", if path.starts_with('/') { "/" } else { "" }));
        Ok(Self { url, scp_start, caller: self.caller.clone() })
    }

    pub(crate) fn text(&self) -> String {
        let path = percent_decode_str(self.url.path().trim_start_matches('/')).decode_utf8_lossy();
        self.scp_start.as_ref().map_or_else(|| self.url.to_string(), |start| format!("{start}{path}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_keeps_its_spelling_and_a_relative_one_its_parents() {
        let top = Location::from(Url::parse("https://a.example/top").unwrap());
        for (urls, expected) in [
            (&["git@B.example:acme/a b.git"][..], "git@B.example:acme/a b.git"),
            (&["deploy@b.example:/srv/a"], "deploy@b.example:/srv/a"),
            (&["git@b.example:acme/a", "../c"], "git@b.example:acme/c"),
            (&["git@b.example:acme/a", "ssh://git@b.example/c"], "ssh://git@b.example/c"),
            (&["../a"], "https://a.example/a"),
        ] {
            assert_eq!(urls.iter().fold(top.clone(), |parent, url| parent.join(url).unwrap()).text(), expected);
        }
    }
}

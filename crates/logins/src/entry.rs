//! One configured login or credential helper, and the repositories that it applies to.

use oci::Login;

pub(crate) struct Entry {
    /// `host[:port][/path]`, or nothing for a helper that serves every host.
    pub(crate) scope: String,
    pub(crate) answer: Answer,
    pub(crate) source: String,
    /// Entries of a lower tier win, however specific the others are.
    pub(crate) tier: u8,
    pub(crate) tofu_reads: bool,
}

pub(crate) enum Answer {
    Login(Login),
    Helper(String),
}

impl Entry {
    /// Paths are compared segment by segment.
    pub(crate) fn covers(&self, repository: &str) -> bool {
        let rest = scope(repository).strip_prefix(&self.scope).map(|rest| rest.is_empty() || rest.starts_with('/'));
        self.scope.is_empty() || rest == Some(true)
    }
}

/// Whether tofu can use a login under this name. It matches names as they are written, and must use one for Docker Hub.
pub(crate) fn is_name_for_tofu(text: &str) -> bool {
    model::pulled_as(text) == text
}

/// `host[/path]` with the host in its canonical spelling.
pub(crate) fn scope(text: &str) -> String {
    let text = text.trim_end_matches('/');
    let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
    match host.to_lowercase().trim_end_matches(":443") {
        "index.docker.io" | "registry-1.docker.io" => format!("docker.io{path}"),
        host => format!("{host}{path}"),
    }
}

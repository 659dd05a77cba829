//! Which origin registries the command is sent to the mirror for. tofu has no wildcard for that.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use model::{Address, Hostname, Program};
use net::Url;
use tokio::sync::oneshot;

use crate::context::Context;
use crate::error::Error;
use crate::resolve::Estate;
use crate::sources::Store;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Coverage {
    pub(super) hosts: BTreeSet<Hostname>,
    /// Whether a root's state backend may be one of a host's other services.
    pub(super) has_discovered_backend: bool,
    /// The git sources that are `direct`, as they are spelled.
    pub(super) direct_urls: BTreeSet<Url>,
}

impl Coverage {
    /// The hosts that are known without reading the set.
    pub(super) fn new(context: &Context, store: &Store) -> Result<Self, Error> {
        let mut hosts: BTreeSet<_> = [Program::Tofu, Program::Terraform].map(Program::registry).into();
        hosts.extend(context.config.settings.named_hosts().cloned());
        let repositories = store.catalog()?.unwrap_or_default();
        hosts.extend(repositories.keys().filter_map(|name| Some(Address::from_repository(name)?.hostname())));
        Ok(Self { hosts, ..Self::default() })
    }

    pub(super) fn add(&mut self, estate: &Estate) {
        for root in estate.roots.iter().chain(&estate.unreadable) {
            self.hosts.extend(root.hosts().cloned());
            self.has_discovered_backend |= root.state.uses_discovery;
            self.direct_urls.extend(root.direct_git_calls().map(|source| source.url.clone()));
        }
    }
}

/// Reads root modules on a thread that nothing waits for, since a folder may be huge, or on a disk that hangs.
pub(super) fn read_in_background(
    context: &Arc<Context>,
    paths: &[PathBuf],
    read: fn(&Context, &[PathBuf]) -> Result<Estate, Error>,
) -> impl Future<Output = Estate> + use<> {
    let (context, mut paths, (sender, estate)) = (context.clone(), paths.to_vec(), oneshot::channel());
    std::thread::spawn(move || {
        paths.retain(|path| path.exists());
        let estate = read(&context, &paths).inspect_err(|error| tracing::debug!("the set cannot be read: {error}"));
        sender.send(estate.unwrap_or_default()).ok();
    });
    async { estate.await.unwrap_or_default() }
}

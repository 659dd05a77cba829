//! An empty store of any kind, which a case writes to and then opens again for reading.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tempfile::TempDir;
use testkit::{Front, Habits, Registry, Sandbox};
use tofumirror_oci::{
    Access, Bundle, BundleWriter, Catalog, Credential, Durability, Error, Keychain, Layout, ReadOnlyTarget, Registries,
    RegistrySettings, Repository, WriteError,
};

use crate::samples::unnamed;

/// Not a multiple of a tar record, so that cuts fall inside headers and blobs.
const PART_SIZE: u64 = 3001;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Layout,
    Registry,
    /// The same registry behind a front that adds the referrers API and lists two tags on a page.
    RegistryWithReferrers,
    Bundle,
    SplitBundle,
}

impl Kind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Layout, Self::Registry, Self::RegistryWithReferrers, Self::Bundle, Self::SplitBundle];
}

pub(crate) struct Store {
    pub(crate) kind: Kind,
    backend: Backend,
    folder: TempDir,
}

enum Backend {
    Layout(Layout),
    Registry { prefix: String, client: net::Client, _servers: Box<(Option<Front>, Registry)> },
    Bundle { writer: BundleWriter, written: AtomicUsize },
}

struct NoLogins;

#[async_trait]
impl Keychain for NoLogins {
    async fn credential(&self, _repository: &str, _again: bool) -> Result<Option<Credential>, String> {
        Ok(None)
    }
}

/// The test kit blocks, so stores are started and stopped outside the runtime.
pub(crate) fn run(case: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(case);
}

impl Store {
    pub(crate) fn new(kind: Kind) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let backend = match kind {
            Kind::Layout => {
                Backend::Layout(Layout::open_for_writing(folder.path(), unnamed, Durability::Store).unwrap())
            }
            Kind::Registry => start_registry(None),
            Kind::RegistryWithReferrers => {
                start_registry(Some(Habits { referrers: true, tags_per_page: Some(2), ..Habits::default() }))
            }
            Kind::Bundle | Kind::SplitBundle => {
                Backend::Bundle { writer: BundleWriter::new(HashMap::new()), written: 0.into() }
            }
        };
        Self { kind, backend, folder }
    }

    pub(crate) fn is_registry(&self) -> bool {
        matches!(self.backend, Backend::Registry { .. })
    }

    pub(crate) fn is_bundle(&self) -> bool {
        matches!(self.backend, Backend::Bundle { .. })
    }

    pub(crate) fn target(&self, name: &str) -> Repository {
        match &self.backend {
            Backend::Layout(layout) => layout.repository(name.to_owned()),
            Backend::Registry { prefix, client, .. } => connect(client, prefix, name, Access::Push),
            Backend::Bundle { writer, .. } => writer.repository(name.to_owned()),
        }
    }

    /// The repository as a later run would read it.
    pub(crate) async fn reopen(&self, name: &str) -> Arc<dyn ReadOnlyTarget> {
        match &self.backend {
            Backend::Layout(_) => Layout::open(self.folder.path(), unnamed).repository(name.to_owned()),
            Backend::Registry { prefix, client, .. } => connect(client, prefix, name, Access::Pull),
            Backend::Bundle { .. } => self.bundle().await.repository(name.to_owned()),
        }
    }

    /// The repository as this run reads it, and as a later one would. Both must give the same answers.
    pub(crate) async fn views(&self, name: &str) -> [Arc<dyn ReadOnlyTarget>; 2] {
        [self.target(name), self.reopen(name).await]
    }

    /// Every view of the list of repositories. A registry has none.
    pub(crate) async fn catalogs(&self) -> Vec<Arc<Catalog>> {
        match &self.backend {
            Backend::Layout(layout) => {
                vec![layout.catalog().unwrap(), Layout::open(self.folder.path(), unnamed).catalog().unwrap()]
            }
            Backend::Registry { .. } => Vec::new(),
            Backend::Bundle { .. } => vec![self.bundle().await.catalog()],
        }
    }

    /// Completes the writes so far, and returns the path of a bundle. Other stores have nothing left to do.
    pub(crate) async fn flush(&self) -> Result<Option<PathBuf>, Error> {
        let Backend::Bundle { writer, written } = &self.backend else { return Ok(None) };
        let path = self.folder.path().join(format!("{}.tar", written.fetch_add(1, Ordering::Relaxed)));
        let split = (self.kind == Kind::SplitBundle).then_some(PART_SIZE);
        let mut files = match writer.write(&path, split, 1, 4, None).await {
            Ok(written) => written.files,
            Err(WriteError::Blobs(mut failures)) => return Err(failures.remove(0).1),
            Err(WriteError::Output(error)) => return Err(error),
        };
        assert_eq!(files.len() > 1, split.is_some());
        Ok(Some(files.remove(0)))
    }

    async fn bundle(&self) -> Bundle {
        Bundle::open(&self.flush().await.unwrap().unwrap()).unwrap()
    }
}

fn start_registry(habits: Option<Habits>) -> Backend {
    let registry = Registry::start();
    let front = habits.map(|habits| Front::with(&registry, habits));
    let prefix = front.as_ref().map_or_else(|| registry.store("contract"), |front| front.store("contract"));
    // The time limit only turns a hang into a failure. The registry may answer concurrent writes with 500.
    let mut settings = net::Settings {
        timeout: Duration::from_mins(5),
        retries: 3,
        pauses: net::Pauses::default(),
        connections: 4,
        roots: Vec::new(),
    };
    settings.trust_file(&Sandbox::for_tools(registry.address()).certificates().authority).unwrap();
    Backend::Registry { prefix, client: net::Client::without_proxy(settings), _servers: Box::new((front, registry)) }
}

fn connect(client: &net::Client, prefix: &str, name: &str, access: Access) -> Repository {
    let registries = Registries::new(client.clone(), Arc::new(NoLogins), RegistrySettings::default(), access);
    registries.repository(&format!("{prefix}/{name}")).unwrap()
}

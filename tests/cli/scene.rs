//! What most tests start from: an origin, a registry and a user's machine.

use std::sync::LazyLock;

use testkit::{Origin, Output, Registry, Release, Sandbox};

pub(crate) struct Scene {
    pub(crate) origin: Origin,
    /// A process of its own, which many tests never need.
    pub(crate) registry: LazyLock<Registry>,
    pub(crate) sandbox: Sandbox,
    other_store: Option<String>,
}

impl Scene {
    /// The origin has these releases, each a source and a version, and `versions.tf` pins them all.
    pub(crate) fn with(releases: &[(&str, &str)]) -> Self {
        let origin = Origin::start();
        for (source, version) in releases {
            origin.add(&Release::new(source, version));
        }
        let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_tofumirror"), &origin);
        if !releases.is_empty() {
            sandbox.require(".", releases);
        }
        Self { origin, registry: LazyLock::new(Registry::start), sandbox, other_store: None }
    }

    /// The registry's `host:port/mirror`, unless [`Scene::use_store`] has named another.
    pub(crate) fn store(&self) -> String {
        self.other_store.clone().unwrap_or_else(|| self.registry.store("mirror"))
    }

    pub(crate) fn use_store(&mut self, store: String) {
        self.other_store = Some(store);
    }

    /// Replaces `STORE` with [`Scene::store`]. A text without it does not start the registry.
    pub(crate) fn with_store(&self, text: &str) -> String {
        if text.contains("STORE") { text.replace("STORE", &self.store()) } else { text.to_owned() }
    }

    /// Runs tofumirror, with `STORE` in the arguments standing for [`Scene::store`].
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> Output {
        self.sandbox.tofumirror(&self.with_store(arguments))
    }
}

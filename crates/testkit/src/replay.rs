//! The setup in which the fixtures of `tests/released/` are recorded, and in which the tests repeat the commands.
//!
//! The registry has a fixed name without a port, every path is relative and every file has a fixed time, so no result
//! depends on the machine.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Module, Origin, Output, Registry, Sandbox, copy_folder, files_below};

/// An origin that serves a fixture's inputs, an empty registry, and a sandbox that contains a copy of the inputs.
pub struct Replay {
    pub origin: Origin,
    pub registry: Registry,
    pub sandbox: Sandbox,
}

impl Replay {
    /// The registry's name in the sandbox.
    pub const REGISTRY: &str = "registry.example.com";
    /// The provider whose releases are in `inputs/provider/VERSION/`.
    pub const PROVIDER: &str = "acme/widget";

    /// `fixture` is a folder such as `tests/released/1`.
    ///
    /// The origin also serves `inputs/tofu/`, and the git repositories that the commands create in `repositories/`.
    pub fn start(tofumirror: impl AsRef<Path>, fixture: &Path) -> Self {
        let (origin, registry, inputs) = (Origin::start(), Registry::start(), fixture.join("inputs"));
        let key = fs::read_to_string(inputs.join("publisher.asc")).unwrap();
        // The order decides the releases' URLs.
        let releases: BTreeSet<_> =
            fs::read_dir(inputs.join("provider")).unwrap().map(|it| it.unwrap().path()).collect();
        for release in releases {
            let version = release.file_name().unwrap().to_str().unwrap();
            origin.add_stored(Self::PROVIDER, version, &release, &key).uploaded_at(release_date());
        }
        origin.add_module(&read_module(&inputs.join("module")));
        if inputs.join("tofu").exists() {
            serve_tofu(&inputs.join("tofu"), &origin.files().join("tofu"));
        }

        let sandbox = Sandbox::new(tofumirror, &origin);
        sandbox.proxy().route(Self::REGISTRY, registry.address());
        copy_folder(&inputs, &sandbox.path("."));
        fs::create_dir_all(origin.repositories()).unwrap();
        symlink(origin.repositories(), sandbox.path("repositories")).unwrap();
        Self { origin, registry, sandbox }
    }

    /// Runs a line of `commands.txt`. In its standard output, the origin's URLs have no port.
    pub fn run(&self, command: &str) -> Output {
        let output = self.sandbox.sh(command);
        Output { stdout: output.stdout.replace(&self.origin.host(), "localhost"), ..output }
    }
}

/// A file's time is its release date, and so has to be the same in every run.
fn release_date() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_600_000_000)
}

fn serve_tofu(from: &Path, to: &Path) {
    copy_folder(from, to);
    for name in files_below(to) {
        fs::File::open(to.join(name)).unwrap().set_modified(release_date()).unwrap();
    }
}

/// The origin names a commit and a subdirectory, so that the manifest gets every annotation that a module can have.
fn read_module(folder: &Path) -> Module {
    let module = Module::new("acme/network/aws", "2.0.0").subdirectory("vpc");
    files_below(folder).iter().fold(module, |module, name| {
        let content = fs::read_to_string(folder.join(name)).unwrap();
        let is_executable = folder.join(name).metadata().unwrap().permissions().mode() & 0o100 != 0;
        if is_executable { module.executable(name, &content) } else { module.file(name, &content) }
    })
}

//! The setup in which the fixtures of `tests/released/` are recorded, and in which the tests repeat the commands.
//!
//! The registry has a fixed name without a port and every path is relative, so no output depends on the machine.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{Module, Origin, Registry, Sandbox, copy_folder, files_below};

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
    pub fn start(tofumirror: impl AsRef<Path>, fixture: &Path) -> Self {
        let (origin, registry, inputs) = (Origin::start(), Registry::start(), fixture.join("inputs"));
        let key = fs::read_to_string(inputs.join("publisher.asc")).unwrap();
        for release in fs::read_dir(inputs.join("provider")).unwrap().map(Result::unwrap) {
            origin.add_stored(Self::PROVIDER, release.file_name().to_str().unwrap(), &release.path(), &key);
        }
        origin.add_module(&read_module(&inputs.join("module")));

        let sandbox = Sandbox::new(tofumirror, &origin);
        sandbox.proxy().route(Self::REGISTRY, registry.address());
        copy_folder(&inputs, &sandbox.path("."));
        Self { origin, registry, sandbox }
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

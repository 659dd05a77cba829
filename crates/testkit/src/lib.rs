//! Servers, faults and a sandbox for end-to-end tests, the demo and the benchmark.
//!
//! The API is blocking, so a test is a plain `#[test]`, and it panics on any error. Every server listens on loopback
//! and stops when it is dropped. No code is shared with the product, so the same bug cannot hide on both sides.
//!
//! ```no_run
//! use tofumirror_testkit::{Origin, Registry, Release, Sandbox};
//!
//! let (origin, registry) = (Origin::start(), Registry::start());
//! origin.add(&Release::new("acme/widget", "1.0.0"));
//! let sandbox = Sandbox::new("target/debug/tofumirror", &origin);
//! sandbox.require(".", &[("acme/widget", "~> 1.0")]);
//! sandbox.tofumirror(&format!("publish --to {}", registry.store("mirror"))).success();
//!
//! origin.stop();
//! sandbox.use_mirror(&registry.store("mirror"));
//! sandbox.tofu("init").success().stdout_has("acme/widget v1.0.0");
//! ```

mod command;
mod digest;
mod fault;
mod folder;
mod front;
mod gate;
mod gitea;
mod help;
mod key;
mod origin;
mod output;
mod process;
mod proxy;
mod registry;
mod release;
mod replay;
mod runtime;
mod sandbox;
mod server;
mod signals;
mod tls;
mod tofu;
mod tools;
mod traffic;

pub use command::{Background, Command, Finished};
pub use digest::{digest, file_sha256};
pub use fault::Fault;
pub use folder::{copy_folder, files_below};
pub use front::{Account, Front, Habits, Scheme};
pub use gate::Gate;
pub use gitea::Gitea;
pub use help::{Flag, flags_in_help};
pub use key::Key;
pub use origin::{Archive, Module, Origin};
pub use output::Output;
pub use proxy::Proxy;
pub use registry::{Registry, RegistryOptions};
pub use release::{Assets, Package, Release};
pub use replay::Replay;
pub use sandbox::Sandbox;
pub use tls::{Certificates, Reply, fetch};
pub use tofu::write_tofu_releases;
pub use tools::tool;
pub use traffic::{Request, Traffic};

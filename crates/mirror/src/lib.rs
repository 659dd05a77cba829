//! The commands of tofumirror, built from three stages: `resolve`, `acquire` and `publish`.
//!
//! Each function in [`commands`] emits [`Event`]s and returns a [`Report`]. Nothing here prints.
//!
//! | Term | Meaning |
//! |---|---|
//! | Source | Where a run gets packages: a store or an upstream |
//! | Upstream | A source without OCI manifests: an origin, a network or filesystem mirror, or a release's folder |
//! | Root | A root module or a Terragrunt unit, with the modules that it calls and its lock file |
//! | Counterpart | A root as the other program would read it. What it needs is optional |
//! | Estate | All the roots of one run, including those that cannot be read |
//! | Need | A provider or module that a root installs, with the versions that it accepts |
//! | Gap | A call that is not followed, or a value of Terragrunt's that is unknown |
//! | Package | One zip, or one tarball of tofu. It is complete if a store has its manifest and blobs |
//! | Artifact | One version in a store |
//! | Evidence | The publisher's checksum list, its signature and the key |
//! | Offer | What an upstream says about a version, before it is checked |
//! | Staging layout | Where downloads go: the cache, or a temporary folder |
//!
//! A module imports only from the groups above its own in this file.

mod callers;
mod text;

pub mod error;

mod identity;
mod provenance;
mod warning;

mod report;

mod event;

mod mode;
mod project;
mod project_lock;
mod scheduler;

mod artifact;
mod cache;

mod config;
mod network;

mod context;

mod sources;

mod download;
mod kinds;

mod acquire;

mod resolve;

mod installable;

mod publish;

mod catalog;

mod linking;

pub mod commands;

pub use acquire::Upgrades;
pub use cache::CacheSettings;
pub use catalog::{Catalog, CatalogPackage, CurrentCatalog, ProviderRelease, WantedCommits, WantedRefs};
pub use config::{Config, Options, Shard, may_mean_registry};
pub use context::Context;
pub use error::Error;
pub use event::{Direction, Event, Events, Finding};
pub use linking::{Init, InitCommand, KeptModules, KeptSources, LockAhead, check_before_plan};
pub use mode::Mode;
pub use project::Project;
pub use report::{Item, Newer, Output, Package, Report, Status, Step};
pub use resolve::{Choice, Chosen, Need, Purpose, Range, Resolution, ResolvedRoot};
pub use sources::{Relay, Relayed, absent_repository, check_names};

pub use text::listed_up_to;
pub use warning::{Advice, Warning};

//! The commands of tofumirror, built from three stages: `resolve`, `acquire` and `publish`.
//!
//! Each function in [`commands`] emits [`Event`]s and returns a [`Report`]. Nothing here prints.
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
pub use linking::{Init, InitCommand, KeptModules, KeptSources, LockAhead};
pub use mode::Mode;
pub use project::Project;
pub use report::{Item, Newer, Output, Package, Report, Status, Step};
pub use resolve::{Choice, Chosen, Need, Purpose, Range, Resolution, ResolvedRoot};
pub use sources::{Relay, Relayed, absent_repository, check_names};

pub use text::listed_up_to;
pub use warning::{Advice, Warning};

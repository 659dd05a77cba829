//! The commands of tofumirror, built from three stages: `resolve`, `acquire` and `publish`.
//!
//! Each function in [`commands`] emits [`Event`]s and returns a [`Report`]. Nothing here prints.
//!
//! A module imports only from the groups above its own in this file. `tests/layers.rs` enforces that.

mod text;

mod error;

mod environment;
mod files;
mod git_urls;
mod go_build;
mod identity;
mod provenance;
mod report;

mod event;

mod mode;
mod scheduler;
mod tofu_config;
mod trust;

mod artifact;
mod cache;
mod config;
mod network;

mod context;
mod logins;
mod packing;

mod sources;

mod download;
mod kinds;

mod acquire;
mod catalog;

mod resolve;

mod publish;

pub mod commands;

pub use catalog::{Catalog, CatalogPackage, GitRepository, ProviderRelease};
pub use config::{Options, Shard};
pub use context::Context;
pub use environment::Environment;
pub use error::Error;
pub use event::{Direction, Event, Finding};
pub use mode::Mode;
pub use report::{Item, Output, Package, Report, Signature, Status};
pub use sources::Relayed;

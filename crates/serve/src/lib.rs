//! Serves a [`mirror::Catalog`], read-only and without a login, over three protocols.
//!
//! A module imports only from the groups above its own in this file.

mod error;
mod failure;
mod spool;
mod stall;
mod tls;

mod connections;
mod served;

mod blob;

mod distribution;
mod modules;
mod providers;

mod server;

pub use error::Error;
pub use server::Server;

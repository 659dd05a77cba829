//! Serves a [`mirror::Catalog`], read-only, over the protocols of tofu, Terraform, Terragrunt and git, and
//! configures those programs to use it.
//!
//! A module imports only from the groups above its own in this file.

mod error;
mod failure;
mod inits;
mod stall;
mod tls;
mod tokens;
mod upload_pack;
mod user_git;

mod git_rewrites;

pub mod client;
mod connections;
mod login;

mod access;
mod served;

mod blob;
mod relay;
mod renovate;

mod distribution;
mod git;
mod health;
mod modules;
mod network_mirror;
mod registry;

mod discovery;

mod routes;

mod loopback;
mod server;

pub use access::Access;
pub use error::Error;
pub use inits::Backend;
pub use loopback::{Loopback, Serving};
pub use server::{Audience, Risk, Server};

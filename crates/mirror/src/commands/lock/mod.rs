//! `lock` and `upgrade`: write what `tofu providers lock` would for each root module, and `tofumirror.lock` for all.

mod file;
mod hashes;
mod modules;
mod options;

mod group;
mod lockable;
mod releases;

mod outside;
mod roots;
mod signers;

mod project;

mod plan;

mod command;

mod upgrade;

pub use self::command::lock;
pub use self::options::LockOptions;
pub use self::upgrade::upgrade;

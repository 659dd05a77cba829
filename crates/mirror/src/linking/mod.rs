//! Puts providers into a root module's `.terraform` as hard links to the cache, so that `init` only has to hash them.
//!
//! `init` takes a package that is already there if the lock file has its `h1:` hash. So the entries that are missing are
//! written first. The links are made only when `init` asks for the provider's versions, since it would hash them once
//! more if they were there at its start. Whatever is in doubt is left to the registry protocol.

mod command;
mod lock_ahead;
mod package;
mod unpacked;

mod kept_modules;
mod linker;

mod before_plan;
mod copies;
mod foresee;

mod kept_sources;

mod init;

pub use self::before_plan::check_before_plan;
pub use self::command::InitCommand;
pub use self::init::Init;
pub use self::kept_modules::KeptModules;
pub(crate) use self::kept_modules::remove_outdated_modules;
pub use self::kept_sources::KeptSources;
pub(crate) use self::linker::Linker;
pub use self::lock_ahead::LockAhead;

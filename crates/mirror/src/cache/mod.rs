//! The layout where packages are staged, and where they are kept for later runs: the user's cache, or the one of `--layout`.

mod settings;

mod contents;

pub(crate) use self::contents::Cache;
pub use self::settings::CacheSettings;
pub(crate) use self::settings::open_layout;

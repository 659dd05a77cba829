//! The user's own settings for other programs: variables, tofu's CLI configuration, and the credentials in those, in
//! Docker's files and in `.netrc`.
//!
//! A module imports only from the groups above its own in this file.

mod entry;
mod environment;
mod error;

mod tofu_config;

mod user;

mod helper;
mod netrc;

mod docker;

mod registry;

pub use environment::Environment;
pub use error::Error;
pub use helper::origin_token;
pub use netrc::DownloadLogins;
pub use registry::{Logins, Side};
pub use user::User;

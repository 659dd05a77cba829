//! Finds the credentials for OCI registries and for origins.

mod docker;
mod entry;
mod helper;
mod netrc;
mod registry;

pub(crate) use self::helper::origin_token;
pub(crate) use self::netrc::DownloadLogins;
pub(crate) use self::registry::{Logins, Side};

//! Why the user's configuration or a login cannot be read. No message has a secret.

use std::path::PathBuf;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] estate::Error),
    #[error("only one of {variables} is set")]
    IncompleteLogin { variables: String },
    #[error("the credentials helper `{program}` {reason}")]
    Helper { program: PathBuf, reason: String },
}

impl From<model::InputError> for Error {
    fn from(error: model::InputError) -> Self {
        Self::File(error.into())
    }
}

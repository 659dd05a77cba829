//! Why the output of `export` could not be written.

use std::collections::HashMap;
use std::io;

use oci::{Digest, WriteError};

use crate::error::Error;

pub(crate) struct ExportFailure {
    /// The errors that belong to one zip.
    pub(crate) packages: HashMap<Digest, Error>,
    pub(crate) first: Box<Error>,
}

impl ExportFailure {
    pub(super) fn of_package(digest: Option<Digest>, error: Error) -> Self {
        let first = error.in_store();
        Self { packages: digest.map(|digest| (digest, first.clone())).into_iter().collect(), first: Box::new(first) }
    }

    /// All of the values, or all of the failures as one.
    pub(super) fn collect<T>(results: Vec<Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut values, mut failures) = (Vec::new(), Vec::new());
        for result in results {
            result.map_or_else(|failure| failures.push(failure), |value| values.push(value));
        }
        failures.into_iter().reduce(Self::and).map_or(Ok(values), Err)
    }

    fn and(mut self, other: Self) -> Self {
        self.packages.extend(other.packages);
        self
    }
}

impl From<WriteError> for ExportFailure {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Output(error) => Error::from(error).into(),
            WriteError::Blobs(blobs) => {
                let failures = blobs.into_iter().map(|(digest, error)| Self::of_package(Some(digest), error.into()));
                failures.reduce(Self::and).expect("at least one blob has failed")
            }
        }
    }
}

impl From<Error> for ExportFailure {
    fn from(error: Error) -> Self {
        Self::of_package(None, error)
    }
}

impl From<io::Error> for ExportFailure {
    fn from(error: io::Error) -> Self {
        Error::from(error).into()
    }
}

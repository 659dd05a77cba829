//! Why a command failed as a whole, and its exit code.

use std::io;
use std::path::{Path, PathBuf};

use crate::hint;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Mirror(#[from] mirror::Error),
    #[error(transparent)]
    Serve(serve::Error),
    #[error("cannot use {flags}: {cause}")]
    UnusableFile { flags: &'static str, cause: io::Error },
    #[error("`{flag}`: {cause}")]
    InvalidFlag { flag: &'static str, cause: model::ParseError },
    #[error("`{flag}`: {cause}")]
    HttpStore { flag: &'static str, cause: model::ParseError },
    #[error("`--var` must be of the form `NAME=VALUE`")]
    InvalidVariable,
    #[error("no store was given")]
    NoStore { flag: &'static str, settings: Option<PathBuf> },
    #[error("`{store}` is both the source and the destination, so nothing would be mirrored")]
    SourceIsDestination { store: String, is_from_variable: bool },
    #[error("`--since`, `--split` and `--sign` apply only to bundles, not to a filesystem mirror")]
    BundleOnlyFlags,
    #[error("pass either `{0}` or `--from`, not both")]
    WithFrom(&'static str),
    #[error("`--summary`: {0}")]
    SummaryFile(io::Error),
    #[error("cannot run `{program}`: {cause}")]
    NotStarted { program: String, cause: io::Error },
    #[error("`{0}` is not a shim, so it is not replaced")]
    NotAShim(PathBuf),
    #[error("there is no home folder to put the shims in")]
    NoShimFolder,
    /// From `exec`, for a command whose exit code 2 means success.
    #[error(transparent)]
    BeforePlan(Box<Self>),
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    pub(crate) fn exit_code(&self) -> i32 {
        match self {
            Self::Mirror(error) if error.is_integrity() => 3,
            Self::Mirror(error) if error.is_usage() => 2,
            Self::Serve(error) if error.is_usage() => 2,
            Self::InvalidFlag { .. }
            | Self::HttpStore { .. }
            | Self::UnusableFile { .. }
            | Self::NoStore { .. }
            | Self::SourceIsDestination { .. }
            | Self::BundleOnlyFlags
            | Self::InvalidVariable
            | Self::WithFrom(_)
            | Self::NotAShim(_)
            | Self::NoShimFolder
            | Self::SummaryFile(_) => 2,
            Self::BeforePlan(error) => Some(error.exit_code()).filter(|code| *code != 2).unwrap_or(1),
            // As in a shell.
            Self::NotStarted { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::NotStarted { .. } => 126,
            Self::Mirror(_) | Self::Serve(_) | Self::Output(_) => 1,
        }
    }

    pub(crate) fn hint(&self) -> Option<String> {
        match self {
            Self::Mirror(error) => hint::for_error(error, None),
            Self::Serve(error) => hint::for_serve(error),
            Self::HttpStore { .. } => Some("for an OCI registry without TLS, pass `--plain-http`".to_owned()),
            Self::NoStore { flag, settings } => {
                let pass = if *flag == "STORE" { "pass it as an argument".to_owned() } else { format!("pass `{flag} STORE`") };
                Some(match settings {
                    Some(file) => format!("set `to` in `{}`, or {pass}", file.display()),
                    None => format!("run `tofumirror init STORE` at the top of your repository, or {pass}"),
                })
            }
            Self::SourceIsDestination { is_from_variable: true, .. } => Some(
                "`TOFUMIRROR_FROM` is set; unset it, since the commands that only read a mirror use `TOFUMIRROR_TO` or \
                 the `to` setting without it".to_owned()),
            Self::SourceIsDestination { .. } => Some("to download from the origin registries, leave out `--from`".to_owned()),
            Self::NotStarted { program, .. } if Path::new(program).is_dir() => {
                Some("after a SET, put `--` before the command, as in `tofumirror exec live/ -- terragrunt init`".to_owned())
            }
            Self::NotAShim(_) | Self::NoShimFolder => {
                Some("name a folder for the shims alone, as in `tofumirror shim install /opt/shims`".to_owned())
            }
            Self::BeforePlan(error) => error.hint(),
            _ => None,
        }
    }
}

impl From<serve::Error> for Error {
    fn from(error: serve::Error) -> Self {
        match error {
            serve::Error::Mirror(error) => Self::Mirror(error),
            serve::Error::Tls(cause) => Self::UnusableFile { flags: "`--tls-cert` with `--tls-key`", cause },
            serve::Error::Tokens(cause) => Self::UnusableFile { flags: "`--tokens`", cause },
            other => Self::Serve(other),
        }
    }
}

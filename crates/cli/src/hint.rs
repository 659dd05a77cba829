//! What the user can do about an error. No other crate names a flag.

mod advice;
mod coverage;
mod integrity;
mod missing;
mod refusal;
mod unusable;
mod usage;

use std::io::{self, ErrorKind};

use mirror::{Error, Item, Report};
use net::Cause;

pub(crate) use self::advice::{risk, warning};
use self::refusal::{for_refusal, is_uncreated};

pub(crate) fn error_with_hint(item: &Item) -> Option<String> {
    let error = item.error.as_ref()?;
    Some(for_error(error, Some(item)).map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}")))
}

/// `item` is the one that failed.
pub(crate) fn for_error(error: &Error, item: Option<&Item>) -> Option<String> {
    let address = item.and_then(|item| item.address.as_ref());
    let lock = &advice::lock_command(item.and_then(|item| item.lock_for));
    match error {
        Error::Store(oci::Error::Refused(refusal)) => for_refusal(refusal, address),
        Error::Store(oci::Error::Network(error)) => for_cause(&error.cause).map(str::to_owned),
        Error::Store(oci::Error::Io(error)) => for_disk(error),
        Error::Store(oci::Error::Damaged { .. } | oci::Error::DamagedPart { .. }) => {
            let hint = "the checksum does not match, so the data was not used; download or copy it again, and if the \
                        result is the same, ask whoever provides it";
            Some(hint.to_owned())
        }
        Error::Usage(error) => usage::for_usage(error),
        Error::Missing(error) => missing::for_missing(error, lock, address),
        Error::Refused(error) => Some(coverage::for_refused(error, address)),
        Error::Gap(gap) => coverage::for_gap(gap),
        Error::Unusable(error) => unusable::for_unusable(error, lock, address),
        Error::Integrity(error) => integrity::for_integrity(error),
        Error::Conflict(error) => Some(integrity::for_conflict(error, address)),
        Error::At { cause, .. } => for_error(cause, item),
        Error::Input(_) | Error::Store(_) => None,
    }
}

pub(crate) fn for_serve(error: &serve::Error) -> Option<String> {
    let hint = match error {
        serve::Error::TerraformWithOci => {
            "run Terraform through `tofumirror exec`, or run `tofumirror serve` in front of the registry and pass \
                 `--from https://HOST/providers/`"
        }
        serve::Error::NotInstallable(_) | serve::Error::GitWithoutServer => {
            "use `tofumirror exec`, or run `tofumirror serve` on the store and pass `--from https://HOST/providers/`"
        }
        serve::Error::LendsLogin(_) => {
            "pass `--tokens FILE` to require a token, or `--allow-anonymous` if every client may read the mirror"
        }
        serve::Error::TemplateNeedsSet => {
            "pass the set as an argument, so that the configuration can list its providers"
        }
        _ => return None,
    };
    Some(hint.to_owned())
}

/// The repositories that must be created before the registry accepts a push.
pub(crate) fn uncreated_repositories(report: &Report) -> Vec<String> {
    let refusals = report.items.iter().filter_map(|item| match &item.error {
        Some(Error::Store(error)) => error.refusal().filter(|refusal| is_uncreated(refusal)),
        _ => None,
    });
    let mut names: Vec<_> = refusals.map(|refusal| refusal.repository.clone()).collect();
    names.dedup();
    names
}

/// The setting that skips the root modules which cannot be read.
pub(crate) fn exclude_line(items: &[Item]) -> Option<String> {
    let patterns: Vec<_> = items.iter().flat_map(|item| &item.exclude).map(|pattern| model::quote(pattern)).collect();
    (!patterns.is_empty()).then(|| format!("exclude = [{}]", patterns.join(", ")))
}

fn for_disk(error: &io::Error) -> Option<String> {
    let (problem, better) = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            ("is full; free some space, or", "on a larger disk")
        }
        ErrorKind::ReadOnlyFilesystem => ("is read-only;", "on a disk that can be written to"),
        _ => return None,
    };
    // The message is all that has the file's path.
    Some(if error.to_string().contains(&*oci::TemporaryFolder::prefix_in(&std::env::temp_dir()).to_string_lossy()) {
        let variable = if cfg!(windows) { "TEMP" } else { "TMPDIR" };
        format!("the disk of the system's temporary folder {problem} set `{variable}` to a folder {better}")
    } else {
        format!(
            "the disk {problem} put that folder {better}; it is set by `--to`, `--output`, `--layout` or `XDG_CACHE_HOME`"
        )
    })
}

fn for_cause(cause: &Cause) -> Option<&'static str> {
    Some(match cause {
        Cause::Certificate(_) => "for a private CA, pass its certificate with `--ca-file`, or set `SSL_CERT_FILE`",
        Cause::NotTls => "for an OCI registry without TLS, pass `--plain-http`; tofu itself will need HTTPS",
        Cause::Connect(_) | Cause::Silent => {
            "check the host and port, and `HTTPS_PROXY` and `NO_PROXY` if there is a proxy"
        }
        Cause::Stalled(_) => "run the command again to continue; on a slow link, raise `--timeout` or lower `--jobs`",
        Cause::Broken(_) => {
            "run the command again to continue; if it was a long upload that a proxy or zot's `readTimeout` interrupted, pass `--chunk-size 4MiB`"
        }
        Cause::Status { status, .. } => match status.as_u16() {
            429 => "the server's rate limit was reached; wait, lower `--jobs`, or log in for a higher limit",
            401 | 403 => {
                "for a private origin, give this host a token with `TF_TOKEN_*` or a `credentials` block, \
                 or a login in `~/.netrc`"
            }
            404 | 410 => {
                "the source lists a file that does not exist; ask the publisher to fix the release, \
                 or leave out that platform or version"
            }
            500.. => "the server reported an error; try again later, or raise `--retries`",
            _ => return None,
        },
        Cause::TooLarge(_) | Cause::Refused(_) => return None,
    })
}

//! What the user can do about an error. The hints for registries, the network and the disk are here, as they name flags.

use std::io::ErrorKind;

use mirror::{Error, Report};
use net::Cause;
use oci::Refusal;

pub(crate) fn with_hint(error: &Error) -> String {
    for_error(error).map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"))
}

pub(crate) fn for_error(error: &Error) -> Option<String> {
    match error {
        Error::Store(oci::Error::Refused(refusal)) => for_refusal(refusal),
        Error::Store(oci::Error::Network(error)) => for_cause(&error.cause).map(str::to_owned),
        Error::Store(oci::Error::Io(error)) => for_disk(error.kind()).map(str::to_owned),
        Error::Store(oci::Error::Damaged { .. } | oci::Error::DamagedPart { .. }) => {
            Some("the checksum does not match, so the data was not used; download or copy it again, and if the result is the same, \
                 ask whoever provides it".to_owned())
        }
        other => other.hint(),
    }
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

fn is_uncreated(refusal: &Refusal) -> bool {
    refusal.code == "NAME_UNKNOWN"
}

fn for_disk(kind: ErrorKind) -> Option<&'static str> {
    match kind {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Some("the disk is full; free some space, or put `--layout` and any `--output` on a larger disk")
        }
        ErrorKind::ReadOnlyFilesystem => Some("put `--layout` and any `--output` on a disk that can be written to"),
        _ => None,
    }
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
            "run the command again to continue; if a proxy or zot's `readTimeout` interrupts long uploads, pass `--chunk-size 4MiB`"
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

fn for_refusal(refusal: &Refusal) -> Option<String> {
    if refusal.is_denial() {
        return Some(for_denial(refusal));
    }
    let hint = match (refusal.status.as_u16(), refusal.code.as_str()) {
        _ if is_uncreated(refusal) => "this registry does not create repositories on a push, so create them first",
        (400 | 405 | 501, "UNSUPPORTED" | "") if refusal.action == oci::Action::Delete => {
            "this registry does not allow deleting through its API; enable deletion (`storage.delete.enabled` in distribution), \
             or delete these tags with its own tools"
        }
        _ if refusal.is_immutable_tag() => {
            "the tag is immutable, so it cannot be deleted and no platform can be added; \
             make tags mutable for one run, or leave the version as it is"
        }
        (413, _) => {
            "a proxy limits the size of a request (`client_max_body_size` in nginx); pass a smaller `--chunk-size`"
        }
        (416, _) | (_, "BLOB_UPLOAD_INVALID") => {
            "this registry may not accept chunks of that size: GHCR's maximum is 4MiB, and ECR's minimum is 5MiB"
        }
        (405, "UNSUPPORTED") => {
            "this registry does not accept pushes; if it is `tofumirror serve`, publish to the store that it serves"
        }
        (_, "MANIFEST_INVALID") | (405 | 415, _) => {
            "the registry must accept OCI 1.1 artifacts of OpenTofu's types: Artifactory from 7.90.1, Quay from 3.12, a recent GitLab"
        }
        (400, "") => {
            "if you passed `--plain-http`, the server may expect HTTPS; if it limits how deep a path may be, \
             try a flatter template, such as `'HOST/PREFIX/${namespace}-${type}'`"
        }
        (400, "NAME_INVALID") => {
            "if the registry limits how deep a path may be, try a flatter template, such as `'HOST/PREFIX/${namespace}-${type}'`"
        }
        (404, _) => "check that this host is an OCI registry, and that the project in the path exists",
        _ => return None,
    };
    Some(hint.to_owned())
}

fn for_denial(refusal: &Refusal) -> String {
    let (host, path) = refusal.repository.split_once('/').unwrap_or_default();
    let segments: Vec<_> = path.split('/').collect();
    let Some(login) = &refusal.login else {
        return format!(
            "no credential was found for `{host}`; run `docker login {host}`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` \
             (`TOFUMIRROR_FROM_…` for the source, when both are registries)"
        );
    };
    if matches!(host, "docker.io" | "index.docker.io" | "registry-1.docker.io") && segments.len() > 2 {
        let flat = flatter(host, &segments[..1]);
        return format!("Docker Hub allows only two path segments; use a flatter template: {flat}");
    }
    if refusal.login_rejected {
        return format!(
            "the registry rejects the credential from {login}; check that it is correct and has not expired"
        );
    }
    let denied = match refusal.status.as_u16() {
        403 => format!(
            "the credential from {login} may not have this permission, or a quota or rule of the registry applies"
        ),
        _ => format!("the credential from {login} is wrong or has no permission for this path"),
    };
    // A 403 that comes with a reason, such as a quota, is not about the depth of the path.
    if segments.len() < 3 || (refusal.status == 403 && !refusal.message.is_empty()) {
        return denied;
    }
    format!(
        "{denied}, or the path is too deep: GitLab allows two segments below the project, and Docker Hub two in all; \
         try a flatter template, such as {}",
        flatter(host, &segments[..segments.len() - 2])
    )
}

fn flatter(host: &str, prefix: &[&str]) -> String {
    format!("`'{host}/{}/${{namespace}}-${{type}}'`", prefix.join("/"))
}

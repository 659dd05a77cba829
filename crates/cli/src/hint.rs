//! The next step after a refusal by a registry, the network or the disk, in the user's terms.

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
            Some("the checksum does not match, so these bytes were not used; get them again, and if that changes nothing, ask their source".to_owned())
        }
        _ => None,
    }
}

/// The repositories that a registry wants created before it takes a push.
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
        Cause::Certificate(_) => {
            "for a private CA, pass its certificate with `--ca-file`, or name it in `SSL_CERT_FILE`"
        }
        Cause::NotTls => "for an OCI registry without TLS, pass `--plain-http`; tofu itself will need HTTPS",
        Cause::Connect(_) | Cause::Silent => {
            "check the host and port, and `HTTPS_PROXY` and `NO_PROXY` if there is a proxy"
        }
        Cause::Stalled(_) => "run again to go on from here; on a slow link, raise `--timeout` or lower `--jobs`",
        Cause::Broken(_) => {
            "run again to go on from here; if a proxy or zot's `readTimeout` cuts long uploads, pass `--chunk-size 4MiB`"
        }
        Cause::Status { status, .. } => match status.as_u16() {
            429 => "the server limits its rate; wait, lower `--jobs`, or log in for a higher limit",
            401 | 403 => "for a private origin, give this host a token with `TF_TOKEN_*` or a `credentials` block",
            404 | 410 => {
                "the source lists a file that is not there; ask its publisher, or leave that platform or version out"
            }
            500.. => "the server is in trouble; run again later, or raise `--retries`",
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
            "this registry does not allow deleting through its API; turn that on (`storage.delete.enabled` in distribution), \
             or delete these tags with its own tools"
        }
        _ if refusal.is_immutable_tag() => {
            "the tag is immutable, so it can neither gain a platform nor be deleted; lift that for one run, or leave the version as it is"
        }
        (413, _) => {
            "a proxy limits the size of a request (`client_max_body_size` in nginx); pass a smaller `--chunk-size`"
        }
        (416, _) | (_, "BLOB_UPLOAD_INVALID") => {
            "this registry may not take chunks of that size: GHCR's limit is 4MiB, ECR wants 5MiB or more"
        }
        (_, "MANIFEST_INVALID") | (405 | 415, _) => {
            "the registry must accept OCI 1.1 artifacts of OpenTofu's types: Artifactory from 7.90.1, Quay from 3.12, a recent GitLab"
        }
        (400, "NAME_INVALID" | "") => {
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
             (`TOFUMIRROR_FROM_…` for the source of two registries)"
        );
    };
    if matches!(host, "docker.io" | "index.docker.io" | "registry-1.docker.io") && segments.len() > 2 {
        let flat = flatter(host, &segments[..1]);
        return format!("Docker Hub allows only two path segments; use a flatter template: {flat}");
    }
    if refusal.login_rejected {
        return format!("the registry rejects the credential from {login}; renew that login");
    }
    let denied = match refusal.status.as_u16() {
        403 => format!("the credential from {login} may lack this right, or a quota or rule of the registry applies"),
        _ => format!("the credential from {login} is wrong or has no right to this path"),
    };
    // A 403 that comes with a reason, such as a quota, needs no guess about the path.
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

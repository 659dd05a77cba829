//! The hints for a registry's error responses.

use model::Address;
use oci::Refusal;

pub(super) fn is_uncreated(refusal: &Refusal) -> bool {
    refusal.code == "NAME_UNKNOWN"
}

pub(super) fn for_refusal(refusal: &Refusal, address: Option<&Address>) -> Option<String> {
    let flatter = address.and_then(|address| flatter_template(refusal, address));
    if refusal.is_denial() || refusal.login_rejected {
        return Some(for_denial(refusal, flatter));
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
        (400, "NAME_INVALID") => {
            return flatter.map(|it| format!("if the registry limits how deep a path may be, {it}"));
        }
        (400, "") if !refusal.depth_accepted => {
            let depth = flatter.map(|it| format!("; if it limits how deep a path may be, {it}")).unwrap_or_default();
            return Some(format!("if you passed `--plain-http`, the server may expect HTTPS{depth}"));
        }
        (404, _) => "check that this host is an OCI registry, and that the project in the path exists",
        _ => return None,
    };
    Some(hint.to_owned())
}

fn for_denial(refusal: &Refusal, flatter: Option<String>) -> String {
    let host = refusal.repository.split('/').next().unwrap_or_default();
    let Some(login) = &refusal.login else {
        return format!(
            "no credential was found for `{host}`; run `docker login {host}`, or set `TOFUMIRROR_USERNAME` and `TOFUMIRROR_PASSWORD` \
             (`TOFUMIRROR_FROM_…` for the source, when both are registries)"
        );
    };
    if let Some(flatter) = flatter.as_ref().filter(|_| model::pulled_as(host) == "registry-1.docker.io") {
        return format!("Docker Hub allows only two path segments; {flatter}");
    }
    if refusal.login_rejected {
        return format!(
            "the registry rejects the credential from {login}; check that it is correct and has not expired"
        );
    }
    let mut hint = match refusal.status.as_u16() {
        403 => format!(
            "the credential from {login} may not have this permission, or a quota or rule of the registry applies"
        ),
        _ if refusal.depth_accepted => format!("the credential from {login} does not have this permission"),
        _ => format!("the credential from {login} is wrong or has no permission for this path"),
    };
    if refusal.may_be_absent {
        hint.push_str(", or the repository does not exist yet, which Quay and Docker Hub report in this way");
    }
    // A 403 that comes with a reason, such as a quota, is not about the depth of the path.
    match flatter.filter(|_| refusal.status != 403 || refusal.message.is_empty()) {
        Some(flatter) => {
            format!("{hint}, or the path is too deep: GitLab allows two segments below the project; {flatter}")
        }
        None => hint,
    }
}

/// Advice to use a template with one segment for the address. `None` if the depth of the path cannot be at fault.
fn flatter_template(refusal: &Refusal, address: &Address) -> Option<String> {
    let (namespace, flag, name) = match address {
        Address::Provider(provider) => (provider.namespace(), "", "${namespace}-${type}"),
        Address::Git(_) | Address::Tofu => return flatter_template(refusal, &address.home()),
        Address::Module(module) => (module.namespace(), "--modules-to ", "module-${namespace}-${name}-${system}"),
    };
    let mut prefix: Vec<_> = refusal.repository.split('/').collect();
    // No registry has a limit below two segments.
    if (refusal.depth_accepted && refusal.code != "NAME_INVALID") || prefix.len() <= 3 {
        return None;
    }
    let own_segments = if flag.is_empty() { 2 } else { 3 };
    let is_nested = prefix[prefix.len() - own_segments].eq_ignore_ascii_case(namespace);
    prefix.truncate(prefix.len() - if is_nested { own_segments } else { 1 });
    prefix.pop_if(|last| *last == "modules" && !flag.is_empty());
    let hostname = prefix.pop_if(|last| *last == address.hostname().ascii()).map_or("", |_| "${hostname}-");
    if model::pulled_as(prefix[0]) == "registry-1.docker.io" {
        prefix.truncate(2);
    }
    if prefix.len() + 1 == refusal.repository.split('/').count() {
        return Some("try a shorter prefix".to_owned());
    }
    Some(format!("try a flatter template, such as `{flag}'{}/{hostname}{name}'`", prefix.join("/")))
}

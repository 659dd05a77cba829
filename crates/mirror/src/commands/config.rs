//! `config`: the CLI configuration that makes tofu install from the mirror, with no fallback to the origin.

use std::collections::BTreeSet;
use std::fmt::Write;

use model::{Hostname, Program, ProviderAddress, StoreLocation, Template, quote};

use crate::context::Context;
use crate::error::{Error, Usage};
use crate::resolve::{Root, Set, roots};
use crate::sources::check_names;

/// Makes no network request.
pub fn config(context: &Context, from: &StoreLocation) -> Result<String, Error> {
    let (options, follows_modules) = (&context.config.options, context.config.follows_modules());
    let roots = roots(context, &options.sets)?;
    let providers: Vec<ProviderAddress> = Set::of_roots(&roots, &context.events)?.providers().cloned().collect();
    let calls = roots.iter().flat_map(Root::registry_calls);
    let mut module_hosts: BTreeSet<Hostname> = calls.map(|(address, _)| address.hostname().clone()).collect();
    let mut hosts: BTreeSet<Hostname> = providers.iter().map(|address| address.hostname().clone()).collect();
    let defaults = options.programs.iter().map(|program| program.registry());
    if options.sets.is_empty() {
        module_hosts.extend(defaults.clone());
    } else if hosts.is_empty() && module_hosts.is_empty() {
        return Err(Usage::EmptySet.into());
    }
    // What modules require is not known without downloading them, and is nearly always on the default registry.
    if hosts.is_empty() || (follows_modules && !module_hosts.is_empty()) {
        hosts.extend(defaults);
    }
    let everything = || hosts.iter().map(|host| format!("{host}/*/*")).collect::<Vec<_>>();
    let (methods, served) = match from {
        StoreLocation::Registry(_) if options.programs.contains(&Program::Terraform) => {
            return Err(Usage::TerraformWithOci.into());
        }
        StoreLocation::Registry(template) => (oci_methods(template, &hosts, &providers)?, served_by(template)),
        StoreLocation::NetworkMirror(url) => (
            method("network_mirror", "url", &quote(url), &everything()),
            url.strip_suffix("providers/").map(str::to_owned),
        ),
        StoreLocation::Path(path)
            if oci::Layout::exists(path) || path.is_file() || path.extension().is_some_and(|end| end == "tar") =>
        {
            return Err(Usage::NotInstallable(path.clone()).into());
        }
        StoreLocation::Path(path) => {
            let path = std::path::absolute(path)?.display().to_string();
            (method("filesystem_mirror", "path", &quote(&path), &everything()), None)
        }
    };
    let mut text = format!("provider_installation {{\n{methods}}}\n");
    if let StoreLocation::Registry(template) = from {
        let host = quote(&model::pulled_as(template.host()));
        write!(text, "\n# Unless the registry allows anonymous pulls, or `docker login` has stored a login:\n").ok();
        write!(text, "# oci_credentials {host} {{\n#   username = \"USERNAME\"\n#   password = \"TOKEN\"\n# }}\n").ok();
    }
    match served.filter(|_| follows_modules) {
        Some(base) => text.extend(module_hosts.iter().map(|host| host_block(host, &base))),
        None if follows_modules => context.events.warn(
            "there is no `host` block for modules, because tofu has no mirror setting for them; run \
             `tofumirror serve` and pass `--from https://HOST/providers/`, \
             or use the `oci://` sources that `publish` reports",
        ),
        None => {}
    }
    Ok(text)
}

/// tofu lets a template leave out a variable only if `include` has one value for it, so each value gets a block.
fn oci_methods(
    template: &Template,
    hosts: &BTreeSet<Hostname>,
    providers: &[ProviderAddress],
) -> Result<String, Error> {
    check_names(providers.iter().map(|address| address.clone().into()), |_| template)?;
    let patterns: BTreeSet<String> = match (template.uses_namespace(), template.uses_type()) {
        (true, true) => hosts.iter().map(|host| format!("{host}/*/*")).collect(),
        _ if providers.is_empty() => {
            return Err(Usage::TemplateNeedsSet.into());
        }
        (_, true) => {
            providers.iter().map(|address| format!("{}/{}/*", address.hostname(), address.namespace())).collect()
        }
        (_, false) => providers.iter().map(ToString::to_string).collect(),
    };
    let patterns: Vec<String> = patterns.into_iter().collect();
    let together = template.uses_hostname() && template.uses_namespace() && template.uses_type();
    // A template contains nothing that needs escaping, and HCL 1 reads its `${…}` as text.
    let text = format!("\"{}\"", model::pulled_as(&template.to_string()));
    let blocks = patterns.chunks(if together { patterns.len() } else { 1 });
    Ok(blocks.map(|patterns| method("oci_mirror", "repository_template", &text, patterns)).collect())
}

/// The base URL of `tofumirror serve`, if the template has the shape of its repositories.
fn served_by(template: &Template) -> Option<String> {
    let text = template.to_string();
    let (_, host) = text.strip_suffix("/${namespace}/${type}")?.split_once('/')?;
    (host == "${hostname}" || (host.contains('.') && !host.contains('/')))
        .then(|| format!("https://{}/", template.host()))
}

fn method(kind: &str, key: &str, value: &str, patterns: &[String]) -> String {
    let (include, width) =
        (patterns.iter().map(|pattern| quote(pattern)).collect::<Vec<_>>().join(", "), key.len().max(7));
    format!("  {kind} {{\n    {key:width$} = {value}\n    {:width$} = [{include}]\n  }}\n", "include")
}

fn host_block(host: &Hostname, base: &str) -> String {
    let url = quote(&format!("{base}modules/{}/", host.ascii()));
    format!("\nhost {} {{\n  services = {{\n    \"modules.v1\" = {url}\n  }}\n}}\n", quote(&host.to_string()))
}

//! `config`: the CLI configuration that makes tofu install from the mirror, with no fallback but for `direct`.

use std::collections::BTreeSet;
use std::fmt::Write;

use mirror::commands::{follow_in_mirror, in_terraforms_repositories};
use mirror::error::Usage;
use mirror::{Advice, Choice, Context, Need, Purpose, Report, Resolution, ResolvedRoot, Warning, check_names};
use model::{Address, Hostname, Modules, Program, ProviderAddress, StoreLocation, Template, quote};

use super::exec_terragrunt::has_units;
use super::redirects::{Redirects, all_providers, direct_providers, discovery_patterns, services};
use crate::error::Error;

/// Also reports the root modules that cannot be read. The mirror is asked only for the set's remote modules.
pub async fn cli_config(context: &Context, from: &StoreLocation) -> Result<(String, Report), Error> {
    let config = &context.config;
    let mut set = read_set(context)?;
    if matches!(from, StoreLocation::Registry(_)) && config.programs.is_none() {
        leave_out_terraform(context, &mut set);
    }
    set.warn_of_stale_locks(context);
    if !config.sets.is_empty()
        && set.roots.iter().flat_map(|root| &root.needs).all(|it| matches!(it.choice, Choice::Direct))
    {
        return Err(mirror::Error::from(Usage::EmptySet).into());
    }
    let registry_unit = set.roots.iter().find(|it| it.root.has_registry_source()).map(ResolvedRoot::name);
    let server = server_url(from);
    if server.is_some() {
        follow_in_mirror(context, from, &mut set).await?;
    }
    let redirects = Redirects::of_set(config, &set);
    let Redirects { provider_hosts: hosts, hosts: module_hosts, .. } = &redirects;
    let (providers, direct, follows_modules) =
        (set.providers(), direct_providers(config), set.modules != Modules::None);
    let everything = || hosts.iter().map(all_providers).collect::<Vec<_>>();
    let methods = match from {
        StoreLocation::Registry(_) if config.programs.iter().flatten().any(|it| *it == Program::Terraform) => {
            return Err(Error::TerraformWithOci);
        }
        StoreLocation::Registry(template) => {
            let apart = in_terraforms_repositories(context, template, &providers).await;
            let mut together = set.required_addresses();
            together.retain(|address| matches!(address, Address::Provider(provider) if !apart.contains(provider)));
            check_names(&together, |address| Ok(template.repository(address).map_err(Usage::InvalidName)?))?;
            oci_methods(template, hosts, &providers, &apart, &direct)?
        }
        StoreLocation::NetworkMirror(url) => method("network_mirror", "url", &quote(url), &everything(), &direct),
        StoreLocation::Path(path)
            if oci::Layout::exists(path) || path.is_file() || path.extension().is_some_and(|end| end == "tar") =>
        {
            return Err(Error::NotInstallable(path.clone()));
        }
        StoreLocation::Path(path) => {
            let path = std::path::absolute(path)?.display().to_string();
            method("filesystem_mirror", "path", &quote(&path), &everything(), &direct)
        }
    };
    let has_host_blocks = server.is_some() && follows_modules;
    let first = direct_method(&discovery_patterns(module_hosts.iter().filter(|_| has_host_blocks)));
    let note =
        if first.is_empty() { "" } else { "  // Keeps Terragrunt's provider cache from asking the real registry.\n" };
    let alias = redirects.alias(config).filter(|_| has_host_blocks);
    if alias.is_none() && !redirects.generic_hosts.iter().all(|host| config.is_direct(&host.to_string())) {
        context.events.warn(
            "`localterraform.com` is not redirected, because that takes a `host` block and one meaning for all root \
             modules; use `tofumirror exec` for those that have it",
        );
    }
    let by_registry_protocol: Vec<_> =
        direct.iter().cloned().chain(alias.iter().map(|(name, _)| all_providers(name))).collect();
    let mut text =
        format!("provider_installation {{\n{note}{first}{methods}{}}}\n", direct_method(&by_registry_protocol));
    if let StoreLocation::Registry(template) = from {
        let host = quote(&model::pulled_as(template.host()));
        write!(text, "\n# Unless the registry allows anonymous pulls, or `docker login` has stored a login:\n").ok();
        write!(text, "# oci_credentials {host} {{\n#   username = \"USERNAME\"\n#   password = \"TOKEN\"\n# }}\n").ok();
    }
    if let (StoreLocation::Registry(_), Some(unit)) = (from, &registry_unit) {
        context.events.warn(format!(
            "`{unit}` has a `tfr://` source, and Terragrunt cannot download that if the CLI configuration has an \
             `oci_mirror` block; run Terragrunt through `tofumirror exec` instead"
        ));
    }
    match server.as_ref().filter(|_| follows_modules) {
        Some(base) => {
            text.extend(alias.iter().map(|(name, real)| host_block(name, real, base)));
            for host in module_hosts {
                text.push_str(&host_block(host, host, base));
                if direct.iter().any(|pattern| pattern.starts_with(&format!("{host}/"))) {
                    context.events.warn(format!(
                        "the `host` block for `{host}` also applies to what `direct` names on that host, because tofu \
                         cannot redirect only some of a registry's modules; mirror those too, or make all of the host direct"
                    ));
                }
            }
        }
        None if follows_modules && set.roots.iter().flat_map(ResolvedRoot::modules).any(Need::is_mirrored) => {
            let text = "there is no `host` block for modules, because tofu has no mirror setting for them";
            context.events.warn(Warning::new(text, Advice::ServeModules));
        }
        None => {}
    }
    if let Some(base) = server.filter(|_| follows_modules || matches!(from, StoreLocation::NetworkMirror(_))) {
        text.push_str(&server_notes(
            &base,
            module_hosts.iter().filter(|_| follows_modules).chain(alias.iter().map(|(name, _)| name)),
            has_units(&set),
            registry_unit.is_some(),
        ));
    }
    Ok((text, context.report(set.failures())))
}

/// Without SET arguments, that is the whole project, since the configuration is for the machine and not for a folder.
pub(super) fn read_set(context: &Context) -> Result<Resolution, Error> {
    let config = &context.config;
    let project = config.project.as_ref().filter(|_| config.sets.is_empty());
    let paths = project.map_or_else(|| config.sets.clone(), |project| vec![project.folder().to_owned()]);
    Ok(Resolution::read(context, &paths, Purpose::Mirror)?)
}

/// Terraform cannot read an OCI registry. The counterparts of its root modules stay, for when those move to tofu.
fn leave_out_terraform(context: &Context, set: &mut Resolution) {
    if let Some(first) = set.own_roots().find(|it| it.root.program == Program::Terraform) {
        let text =
            format!("Terraform cannot use this configuration, and `{}` is one of its root modules", first.name());
        context.events.warn(Warning::new(text, Advice::ServeModules));
    }
    set.roots.retain(|it| it.root.program == Program::Tofu);
}

/// tofu lets a template leave out a variable only if `include` has one value for it, so each value gets a block.
///
/// The providers of `apart` are in the repositories for Terraform.
fn oci_methods(
    template: &Template,
    hosts: &BTreeSet<Hostname>,
    providers: &[ProviderAddress],
    apart: &[ProviderAddress],
    direct: &[String],
) -> Result<String, Error> {
    let patterns: BTreeSet<String> = match (template.uses_namespace(), template.uses_type()) {
        (true, true) => hosts.iter().map(all_providers).collect(),
        _ if providers.is_empty() => {
            return Err(Error::TemplateNeedsSet);
        }
        (_, true) => {
            providers.iter().map(|address| format!("{}/{}/*", address.hostname(), address.namespace())).collect()
        }
        (_, false) => providers.iter().map(ToString::to_string).collect(),
    };
    let patterns: Vec<String> = patterns.into_iter().collect();
    let has_all = template.uses_hostname() && template.uses_namespace() && template.uses_type();
    let block = |template: &Template, include: &[String], exclude: &[String]| {
        // A template contains nothing that needs escaping, and HCL 1 reads its `${…}` as text.
        let text = format!("\"{}\"", model::pulled_as(&template.to_string()));
        method("oci_mirror", "repository_template", &text, include, exclude)
    };
    let apart: Vec<_> = apart.iter().map(ToString::to_string).collect();
    let (own, excluded) = (template.for_terraform(), [direct, &apart].concat());
    let of_terraform = own.iter().flat_map(|own| apart.chunks(1).map(|pattern| block(own, pattern, &[])));
    let blocks = patterns.chunks(if has_all { patterns.len() } else { 1 });
    Ok(blocks.map(|patterns| block(template, patterns, &excluded)).chain(of_terraform).collect())
}

/// The base URL of `tofumirror serve`, if `from` has the shape of its network mirror or of its repositories.
pub(super) fn server_url(from: &StoreLocation) -> Option<String> {
    let template = match from {
        StoreLocation::Registry(template) => template,
        StoreLocation::NetworkMirror(url) => return url.strip_suffix("providers/").map(str::to_owned),
        StoreLocation::Path(_) => return None,
    };
    let text = template.to_string();
    let (_, host) = text.strip_suffix("/${namespace}/${type}")?.split_once('/')?;
    (host == "${hostname}" || (host.contains('.') && !host.contains('/')))
        .then(|| format!("https://{}/", template.host()))
}

/// tofu asks every method that matches a provider, so a mirror has to exclude those that are `direct`.
fn method(kind: &str, key: &str, value: &str, include: &[String], direct: &[String]) -> String {
    let width = key.len().max(7);
    let exclude =
        if direct.is_empty() { String::new() } else { format!("    {:width$} = {}\n", "exclude", list(direct)) };
    format!("  {kind} {{\n    {key:width$} = {value}\n    {:width$} = {}\n{exclude}  }}\n", "include", list(include))
}

/// Nothing if there are no patterns, since the block would then match every provider.
fn direct_method(include: &[String]) -> String {
    if include.is_empty() { String::new() } else { format!("  direct {{\n    include = {}\n  }}\n", list(include)) }
}

fn list(patterns: &[String]) -> String {
    format!("[{}]", patterns.iter().map(|pattern| quote(pattern)).collect::<Vec<_>>().join(", "))
}

/// Sends requests for `host` to what the server has of `real`.
fn host_block(host: &Hostname, real: &Hostname, base: &str) -> String {
    let line = |(id, url): (&str, String)| format!("    {:14} = {}\n", quote(id), quote(&url));
    let services = services(base, real).map(line).concat();
    format!("\nhost {} {{\n  services = {{\n{services}  }}\n}}\n", quote(&host.to_string()))
}

/// Comments on what a consumer of `tofumirror serve` may need to add.
fn server_notes<'a>(
    base: &str,
    redirected: impl Iterator<Item = &'a Hostname>,
    has_units: bool,
    has_registry_unit: bool,
) -> String {
    let server = base.split('/').nth(2).unwrap_or_default();
    let mut text = String::from("\n# If this is `tofumirror serve`, and it requires a token:\n");
    let block = |host: &str| format!("# credentials {} {{\n#   token = \"TOKEN\"\n# }}\n", quote(host));
    text += &block(server);
    // Terragrunt's provider cache sends the token of the server's name without its port.
    let without_port = server.rsplit_once(':').filter(|(_, port)| has_units && !port.ends_with(']'));
    text.extend(without_port.map(|(name, _)| block(name)));
    // tofu sends the token of the host that it means, wherever a `host` block leads.
    let redirected: String = redirected.map(|host| block(&host.to_string())).collect();
    if has_units && !redirected.is_empty() {
        text += "# If you use Terragrunt's provider cache, leave out the rest. It needs none, and may send them to those hosts.\n";
    }
    text += &redirected;
    if has_registry_unit {
        text.push_str("\n# For Terragrunt's `tfr:///` sources, set these environment variables:\n");
        write!(text, "# TG_TF_DEFAULT_REGISTRY_HOST={server}\n# TG_TF_REGISTRY_TOKEN=TOKEN (only if the server requires a token)\n")
            .ok();
    }
    text
}

//! What a client is sent to the mirror for. tofu has no wildcard for hosts, so each origin registry has to be named.

use std::collections::BTreeSet;

use estate::GenericHost;
use mirror::{Choice, Config, Resolution};
use model::{Address, DirectPrefix, Hostname, Modules, Program};
use net::Url;
use url::form_urlencoded;

use super::exec_terragrunt::has_units;

/// The ID of each service that a `host` block redirects, and its route on our server.
pub(super) const SERVICES: [(&str, &str); 2] = [("modules.v1", "modules"), ("providers.v1", "registry")];

#[derive(Default)]
pub(super) struct Redirects {
    /// The registries whose providers come from the mirror.
    pub(super) provider_hosts: BTreeSet<Hostname>,
    /// The registries that get a `host` block, which hides their other services.
    pub(super) hosts: BTreeSet<Hostname>,
    /// What `localterraform.com` stands for in the root modules that use it.
    pub(super) generic_hosts: BTreeSet<Hostname>,
    /// Whether a root's state backend may be one of a host's other services.
    pub(super) has_discovered_backend: bool,
    /// The git sources that are `direct`, as they are spelled.
    pub(super) direct_urls: BTreeSet<Url>,
    /// The other git sources and their submodules, in the same way.
    pub(super) git_urls: BTreeSet<Url>,
}

impl Redirects {
    /// For a configuration that is installed for good, and so redirects no more than the set needs.
    pub(super) fn of_set(config: &Config, set: &Resolution) -> Self {
        let own = || set.roots.iter().map(|it| it.root.program).chain([Program::Tofu]).collect();
        let programs: BTreeSet<_> = config.programs.clone().map_or_else(own, BTreeSet::from_iter);
        let defaults = || programs.iter().map(|program| program.registry());
        let mut provider_hosts: BTreeSet<_> = set.providers().iter().map(|it| it.hostname().clone()).collect();
        let modules = set.roots.iter().flat_map(mirror::ResolvedRoot::modules);
        let in_registries =
            modules.filter(|need| need.range.git_source().is_none() && !matches!(need.choice, Choice::Direct));
        let mut hosts: Vec<_> = in_registries.map(|need| need.address.hostname()).collect();
        hosts.extend(defaults().filter(|host| config.sets.is_empty() && is_mirrored(config, host)));
        // What a module requires that could not be read is nearly always on the default registry.
        if provider_hosts.is_empty() || (set.modules != Modules::None && !hosts.is_empty()) {
            provider_hosts.extend(defaults());
        }
        let named = config.settings.hosts.iter().filter(|host| is_mirrored(config, host));
        provider_hosts.extend(named.clone().cloned());
        // `providers lock` ignores mirrors, and a public registry has no other service that its `host` block would hide.
        hosts.extend(named.chain(provider_hosts.iter().filter(|host| host.is_public())).cloned());
        // Terragrunt's provider cache ignores mirrors too.
        if has_units(set) && !set.roots.iter().any(|it| it.root.state.uses_discovery) {
            hosts.extend(provider_hosts.iter().cloned());
        }
        let mut redirects = Self { provider_hosts, generic_hosts: generic_hosts(set).collect(), ..Self::default() };
        redirects.add_hosts(config, hosts);
        redirects
    }

    /// `localterraform.com`, and the host that it stands for. `None` unless that is one and the same for all root modules.
    pub(super) fn alias(&self, config: &Config) -> Option<(Hostname, &Hostname)> {
        let real =
            self.generic_hosts.first().filter(|real| self.generic_hosts.len() == 1 && is_mirrored(config, real))?;
        Some((GenericHost::name(), real))
    }

    /// Redirects these registries as a whole, other than those that are `direct`.
    pub(super) fn add_hosts(&mut self, config: &Config, hosts: impl IntoIterator<Item = Hostname>) {
        self.hosts.extend(hosts.into_iter().filter(|host| is_mirrored(config, host)));
    }

    /// For one run, which can afford to redirect every registry that a root module or one of its modules names.
    pub(super) fn add_roots(&mut self, config: &Config, resolution: &Resolution) {
        self.generic_hosts.extend(generic_hosts(resolution));
        for need in resolution.needs() {
            match (need.range.git_source(), &need.address) {
                (Some(source), _) if !matches!(need.choice, Choice::Direct) => {
                    self.git_urls.insert(source.url.clone());
                }
                (_, address @ (Address::Provider(_) | Address::Module(_))) => {
                    self.add_hosts(config, [address.hostname()]);
                }
                _ => {}
            }
        }
        for root in resolution.roots.iter().map(|it| &it.root).chain(&resolution.unreadable) {
            self.add_hosts(config, root.hosts().cloned());
            self.has_discovered_backend |= root.state.uses_discovery;
            self.direct_urls.extend(root.direct_git_calls().map(|source| source.url.clone()));
        }
    }
}

fn generic_hosts(resolution: &Resolution) -> impl Iterator<Item = Hostname> {
    resolution.roots.iter().filter_map(|it| it.root.generic_host.as_ref()?.used_for().cloned())
}

/// The URL of each of [`SERVICES`] for `host`, on the server at `base`.
pub(super) fn services(base: &str, host: &Hostname) -> [(&'static str, String); 2] {
    let server = form_urlencoded::byte_serialize(base.as_bytes()).collect::<String>();
    // These two need no escaping in a query, and people read this.
    let query = format!("?server={}", server.replace("%3A", ":").replace("%2F", "/"));
    SERVICES.map(|(id, route)| {
        (id, format!("{base}{route}/{}/{}", host.ascii(), if route == "modules" { &query } else { "" }))
    })
}

/// The patterns of a `direct` block that has to be the first installation method, and that matches no real provider.
///
/// Terragrunt's provider cache looks for a host's modules through the first method that names the host, and only `direct`
/// reads `host` blocks. Any other would ask the real registry, and send it the token that is meant for the mirror.
pub(super) fn discovery_patterns<'a>(hosts: impl IntoIterator<Item = &'a Hostname>) -> Vec<String> {
    hosts.into_iter().map(|host| format!("{host}/tofumirror/discovery")).collect()
}

/// The patterns of the providers that consumers download themselves.
pub(super) fn direct_providers(config: &Config) -> Vec<String> {
    config.settings.direct.iter().filter_map(DirectPrefix::provider_pattern).collect()
}

/// The pattern of all providers of a registry.
pub(super) fn all_providers(host: &Hostname) -> String {
    format!("{host}/*/*")
}

fn is_mirrored(config: &Config, host: &Hostname) -> bool {
    // The built-in provider has a hostname too.
    host.ascii() != "terraform.io" && !config.is_direct(&host.to_string())
}

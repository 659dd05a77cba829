//! The CLI configuration that the command of an `exec` runs with.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use mirror::{Context, Error, Relay};
use model::Hostname;
use serde_json::{Map, Value, json};

use super::cli_config_copy::CliConfigCopy;
use super::endpoint::Endpoint;
use super::redirects::{Redirects, SERVICES, all_providers, direct_providers, discovery_patterns, services};

/// As long as tofu would wait for the same request.
const BACKEND_WAIT: Duration = Duration::from_secs(10);
/// For a host that the command may not need at all.
const DISCOVERY_WAIT: Duration = Duration::from_secs(3);
pub(super) struct CliConfig {
    /// The user's own, and what has been discovered.
    base: CliConfigCopy,
    /// The hosts whose other services are unknown, each with the reason.
    pub(super) undiscovered: BTreeMap<Hostname, String>,
}

impl CliConfig {
    pub(super) fn load(context: &Context) -> Result<Self, Error> {
        let mut base = CliConfigCopy::default();
        for (file, content) in context.user().cli_config_files(context.config.default_program())? {
            base.add(&file, &content)?;
        }
        if base.methods.is_none() {
            let folders = context.user().environment.plugin_folders().into_iter().filter(|folder| folder.is_dir());
            let folders: Vec<_> = folders.filter_map(|folder| std::path::absolute(folder).ok()).collect();
            let method = |path| ("filesystem_mirror", arguments(json!({ "path": path })));
            base.methods = Some(folders.iter().filter_map(|folder| folder.to_str()).map(method).collect());
            base.excluded = folders.iter().flat_map(|folder| providers_in(folder)).collect();
        }
        Ok(Self { base, undiscovered: BTreeMap::new() })
    }

    /// The registries that the user's `host` blocks name.
    pub(super) fn hosts(&self) -> impl Iterator<Item = Hostname> {
        let is_registry = |services: &Map<_, _>| SERVICES.iter().any(|(id, _)| services.contains_key(*id));
        self.base.hosts.iter().filter(move |(_, services)| is_registry(services)).map(|(host, _)| host.clone())
    }

    /// A `host` block hides all of a host's services, so those that the command may need have to be copied into it.
    pub(super) async fn discover(
        &mut self,
        context: &Context,
        relay: &Relay,
        redirects: &Redirects,
    ) -> Result<(), Error> {
        let logins = context.user().cli_config()?;
        // The `tfe` provider reads `host` blocks too.
        let has_any_login =
            logins.credentials_helper.is_some() || context.user().environment.text("TFE_TOKEN").is_some();
        let wait = if redirects.has_discovered_backend { BACKEND_WAIT } else { DISCOVERY_WAIT };
        let may_be_needed = |host: &&Hostname| {
            let has_login = logins.tokens.contains_key(host) || has_any_login;
            let is_known = self.base.hosts.contains_key(host) || self.undiscovered.contains_key(host);
            !host.is_public() && !is_known && (has_login || redirects.has_discovered_backend)
        };
        let discover = |host: &Hostname| {
            let host = host.clone();
            async move { (tokio::time::timeout(wait, relay.services(&host)).await, host) }
        };
        let work: Vec<_> = redirects.hosts.iter().filter(may_be_needed).map(discover).collect();
        for (outcome, host) in join_all(work).await {
            match outcome {
                Ok(Ok(services)) => drop(self.base.hosts.insert(host, services)),
                Ok(Err(error)) => drop(self.undiscovered.insert(host, error.to_string())),
                Err(_) => drop(self.undiscovered.insert(host, format!("no answer in {} s", wait.as_secs()))),
            }
        }
        Ok(())
    }

    pub(super) fn has_plugin_cache(&self) -> bool {
        self.base.has_plugin_cache()
    }

    /// The patterns of the providers that the user's own methods may supply, or keep out, for the root module in `folder`.
    pub(super) fn local_providers(&self, folder: &Path) -> Vec<String> {
        let of_method =
            |(kind, arguments): &(&str, Map<String, Value>)| match arguments.get("path").and_then(Value::as_str) {
                Some(path) if *kind == "filesystem_mirror" => providers_in(&folder.join(path)),
                _ => arguments.keys().cloned().collect(),
            };
        self.base.methods.iter().flatten().flat_map(of_method).chain(self.base.excluded.clone()).collect()
    }

    /// Each URL's path starts with `prefix`.
    pub(super) fn text(&self, context: &Context, redirects: &Redirects, endpoint: &Endpoint, prefix: &str) -> String {
        let (mut config, Endpoint { http, https, token, .. }) = (self.base.clone(), endpoint);
        let direct = direct_providers(&context.config);
        let mut by_registry_protocol = direct.clone();
        for (host, real) in
            redirects.hosts.iter().map(|host| (host.clone(), host)).chain(redirects.alias(&context.config))
        {
            let services =
                services(&format!("http://{http}{prefix}/{token}/"), real).map(|(id, url)| (id.to_owned(), url.into()));
            config.hosts.entry(host.clone()).or_default().extend(services);
            by_registry_protocol.push(all_providers(&host));
        }
        let (methods, excluded) = (config.methods.get_or_insert_default(), &self.base.excluded);
        // `dev_overrides` has to stay in front, and is no method to Terragrunt.
        let first = methods.iter().take_while(|(kind, _)| *kind == "dev_overrides").count();
        if !redirects.hosts.is_empty() {
            methods.insert(first, ("direct", arguments(json!({ "include": discovery_patterns(&redirects.hosts) }))));
        }
        methods.push(("direct", arguments(json!({ "include": by_registry_protocol, "exclude": excluded }))));
        // For the providers of any other host, and for unsigned ones, which the registry protocol does not allow.
        if Endpoint::CAN_BE_TRUSTED {
            let url = format!("https://{https}{prefix}/{token}/providers/");
            // tofu cannot form a mirror's URL for a hostname that has a port.
            let with_port = redirects.hosts.iter().filter(|host| host.ascii().contains(':')).map(all_providers);
            let excluded: Vec<_> = direct.into_iter().chain(excluded.clone()).chain(with_port).collect();
            methods.push(("network_mirror", arguments(json!({ "url": url, "exclude": excluded }))));
        }
        // For Terragrunt's discovery, which ignores the port. `TG_TF_REGISTRY_TOKEN` would go to other hosts too.
        config.set_token(&https.ip().to_string(), token);
        config.text()
    }
}

/// tofu does not look on the network for a provider that an implied local mirror has.
fn providers_in(folder: &Path) -> Vec<String> {
    let mut addresses: Vec<_> = estate::providers_in(folder).iter().map(|(address, _)| address.to_string()).collect();
    addresses.dedup();
    addresses
}

fn arguments(object: Value) -> Map<String, Value> {
    serde_json::from_value(object).expect("it is an object")
}

//! Which providers a state file needs.

use std::collections::BTreeSet;
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;

use model::{Program, ProviderAddress};

#[derive(Deserialize)]
struct State {
    version: Option<u64>,
    encrypted_data: Option<IgnoredAny>,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    provider: Option<String>,
    instances: Option<Vec<Instance>>,
}

/// With `for_each` in a `provider` block, each instance names its own provider.
#[derive(Deserialize)]
struct Instance {
    provider: Option<String>,
}

/// The providers of a state file's resources. The error completes a sentence about the file, and quotes none of it.
pub fn state_providers(file: impl Read) -> Result<BTreeSet<ProviderAddress>, &'static str> {
    let Some(state) = serde_json::Deserializer::from_reader(file).into_iter::<State>().next() else {
        // tofu takes an empty file for no state.
        return Ok(BTreeSet::new());
    };
    let state = state.map_err(|_| "is not a valid state file")?;
    if state.encrypted_data.is_some() {
        return Err("is encrypted");
    } else if state.version != Some(4) {
        return Err("is not in version 4 of the state format");
    }
    let names = state.resources.into_iter().flatten().flat_map(|Resource { provider, instances }| {
        provider.into_iter().chain(instances.into_iter().flatten().filter_map(|instance| instance.provider))
    });
    let mut providers = BTreeSet::new();
    for name in names.filter(|name| !name.is_empty()) {
        let address = name.split_once("provider[\"").and_then(|(_, rest)| rest.split_once("\"]"));
        let address = address.and_then(|(text, _)| ProviderAddress::parse(text, &Program::Tofu.registry()).ok());
        providers.insert(address.ok_or("has provider addresses from before Terraform 0.13")?);
    }
    providers.retain(|address| !address.is_built_in());
    Ok(providers)
}

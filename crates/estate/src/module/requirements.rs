//! The providers that a module requires, by an entry in `required_providers` or by using them.

use std::collections::{BTreeMap, HashMap};

use model::syntax::Entry;
use model::{Constraints, Hostname, InputError, Place, Program, ProviderAddress};
use model::{PROVIDER_PART_RULE, excerpt, has_hostname, provider_part};

use super::declarations::{Declaration, Declarations};
use super::scope::Scope;
use crate::evaluate::Value;

/// Everything that one module requires of one provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub address: ProviderAddress,
    /// Whether a `source` names the host, which then does not depend on the program.
    pub explicit_host: bool,
    /// One for each entry of `required_providers`, narrowed by the `provider` blocks of its local name. Any other use
    /// adds one only if it has a `version` or there is no entry. A mirror gets a version for each, whereas tofu
    /// would intersect them.
    pub alternatives: Vec<Constraints>,
    /// Whether it has an entry in `required_providers`. Otherwise its address is a guess from a local name.
    pub is_declared: bool,
    /// The first entry, or else the first use.
    pub place: Place,
}

/// The provider that a local name refers to.
#[derive(Clone)]
struct Provider {
    address: ProviderAddress,
    explicit_host: bool,
    constraints: Constraints,
    place: Place,
}

/// The entries of `required_providers`.
pub(super) struct LocalNames<'a> {
    program: Program,
    default_host: Hostname,
    scope: &'a Scope,
    providers: BTreeMap<&'a str, Provider>,
}

impl<'a> LocalNames<'a> {
    pub(super) fn read(
        entries: &BTreeMap<&'a str, &Entry<'_>>,
        scope: &'a Scope,
        program: Program,
    ) -> Result<Self, InputError> {
        let providers = entries.iter().map(|(name, entry)| Ok((*name, read_entry(entry, scope, program)?)));
        let providers = providers.collect::<Result<_, InputError>>()?;
        Ok(Self { program, default_host: program.registry(), scope, providers })
    }

    pub(super) fn requirements(&self, declarations: &Declarations<'_>) -> Result<Vec<Requirement>, InputError> {
        let is_read = |block: &&Declaration<'_>| match (self.program, block.block_type) {
            (Program::Tofu, "action") => false,
            // Terraform takes the provider from the target, if there is one.
            (Program::Terraform, "import") => match block.to.map(|to| target_names(to.value.text())).as_deref() {
                Some(&[resource_type, name]) => !declarations.has_resource(resource_type, name),
                _ => false,
            },
            _ => true,
        };
        self.combine(declarations.blocks.iter().filter(is_read))
    }

    /// The providers that test files configure, to which the module's own constraints still apply. Only tofu
    /// installs them.
    pub(super) fn test_requirements(&self, declarations: &Declarations<'_>) -> Result<Vec<Requirement>, InputError> {
        if self.program == Program::Terraform {
            return Ok(Vec::new());
        }
        let mut tested = HashMap::new();
        for block in &declarations.test_providers {
            let name = block.name.to_lowercase();
            let address = match self.providers.get(name.as_str()) {
                Some(provider) => provider.address.clone(),
                None => implied_address(&name, block.header, &self.default_host)?,
            };
            tested.entry(address).or_insert_with(|| block.header.place());
        }
        let providers = declarations.blocks.iter().filter(|block| block.block_type == "provider");
        let requirements = self.combine(providers.chain(&declarations.test_providers))?.into_iter();
        Ok(requirements
            .filter_map(|requirement| Some(Requirement { place: tested.remove(&requirement.address)?, ..requirement }))
            .collect())
    }

    fn combine<'b>(
        &self,
        blocks: impl IntoIterator<Item = &'b Declaration<'b>>,
    ) -> Result<Vec<Requirement>, InputError> {
        let mut entries = self.providers.clone();
        let mut implied = BTreeMap::new();
        for block in blocks {
            let Some(name) = local_name(block) else { continue };
            let provider = if let Some(provider) = entries.get_mut(name.as_str()) {
                provider
            } else {
                let address = implied_address(&name, block.header, &self.default_host)?;
                implied.entry(address.clone()).or_insert_with(|| Provider {
                    address,
                    explicit_host: false,
                    constraints: Constraints::default(),
                    place: block.header.place(),
                })
            };
            if let Some(version) = block.version.filter(|_| block.block_type == "provider") {
                provider.constraints.narrow(&legacy_constraints(version, self.scope)?);
            }
        }

        let mut entries: Vec<_> = entries.into_values().collect();
        entries.sort_by(|one, other| one.place.cmp(&other.place));
        let mut requirements = BTreeMap::new();
        for provider in entries {
            let requirement = requirements.entry(provider.address.clone()).or_insert_with(|| provider.requirement());
            requirement.explicit_host |= provider.explicit_host;
            requirement.is_declared = true;
            requirement.alternatives.push(provider.constraints);
        }
        for (address, provider) in implied {
            let requirement = requirements.entry(address).or_insert_with(|| provider.requirement());
            // A use without a constraint must not add the newest release to the versions that the entries select.
            if requirement.alternatives.is_empty() || !provider.constraints.is_empty() {
                requirement.alternatives.push(provider.constraints);
            }
        }
        Ok(requirements.into_values().filter(|requirement| !requirement.address.is_built_in()).collect())
    }
}

impl Provider {
    /// A requirement that has no alternative yet.
    fn requirement(&self) -> Requirement {
        let address = self.address.clone();
        let place = self.place.clone();
        Requirement { address, explicit_host: self.explicit_host, alternatives: Vec::new(), is_declared: false, place }
    }
}

fn read_entry(entry: &Entry<'_>, scope: &Scope, program: Program) -> Result<Provider, InputError> {
    let default_host = &program.registry();
    let mut source = None;
    let mut constraints = Constraints::default();
    if let Some(arguments) = entry.value.entries() {
        if provider_part(&entry.name).is_none_or(|normal| normal != entry.name) {
            let name = excerpt(&entry.name);
            return Err(entry.error(format!("invalid local name `{name}`: use lower-case {PROVIDER_PART_RULE}")));
        }
        for argument in arguments {
            match argument.name.as_ref() {
                "source" => {
                    let text = string(argument, scope)?;
                    let address = ProviderAddress::parse(&text, default_host).map_err(|error| argument.error(error))?;
                    if program == Program::Tofu && address.namespace().contains('_') {
                        return Err(
                            argument.error("only Terraform accepts `_` in a provider's namespace; tofu does not")
                        );
                    }
                    source = Some((address, has_hostname(&text)));
                }
                "version" => constraints = string(argument, scope)?.parse().map_err(|error| argument.error(error))?,
                "configuration_aliases" => {}
                _ => return Err(argument.unknown(&["source", "version", "configuration_aliases"])),
            }
        }
    } else if scope.constant(entry).text().is_some() {
        constraints = legacy_constraints(entry, scope)?;
    } else {
        return Err(entry.must_be("an object, `= { source = \"…\", version = \"…\" }`, without variables or functions"));
    }
    let (address, explicit_host) = match source {
        Some(source) => source,
        None => (implied_address(&entry.name, entry, default_host)?, false),
    };
    if address.is_built_in() && !constraints.is_empty() {
        return Err(entry.error(format!("`{address}` is built in and has no versions; remove the constraint")));
    }
    Ok(Provider { address, explicit_host, constraints, place: entry.place() })
}

/// The legacy ways to write a constraint also accept a number, or `null` for no constraint.
fn legacy_constraints(entry: &Entry<'_>, scope: &Scope) -> Result<Constraints, InputError> {
    let text = match scope.constant(entry) {
        Value::Null => return Ok(Constraints::default()),
        Value::Number(number) => number.to_string(),
        _ => string(entry, scope)?,
    };
    text.parse().map_err(|error| entry.error(error))
}

fn string(entry: &Entry<'_>, scope: &Scope) -> Result<String, InputError> {
    match scope.constant(entry) {
        Value::String(text) => Ok(text.to_string()),
        _ => Err(entry.must_be("a quoted string, without variables or functions")),
    }
}

fn implied_address(name: &str, user: &Entry<'_>, default_host: &Hostname) -> Result<ProviderAddress, InputError> {
    ProviderAddress::implied(name, default_host)
        .ok_or_else(|| user.error(format!("invalid local name `{}`: use {PROVIDER_PART_RULE}", excerpt(name))))
}

/// The local name of the provider that a block uses.
pub(super) fn local_name(block: &Declaration<'_>) -> Option<String> {
    let name = match (block.block_type, block.provider) {
        ("module", _) => return None,
        ("provider", _) => block.name,
        (_, Some(reference)) => reference_names(reference.value.text()).next()?,
        ("import", None) => target_names(block.to?.value.text()).into_iter().nth_back(1)?.split('_').next()?,
        (_, None) => block.name.split('_').next()?,
    };
    Some(name.to_lowercase())
}

/// The names in a reference such as `aws.west[each.key]`, which older modules write in quotes.
fn reference_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && !matches!(character, '_' | '-'))
        .filter(|name| !name.is_empty())
}

/// The names outside the brackets of a target such as `module.a["key"].type.name[0]`.
fn target_names(target: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut depth = 0_usize;
    for piece in target.split_inclusive(['[', ']']) {
        if depth == 0 {
            names.extend(reference_names(piece));
        }
        depth = if piece.ends_with('[') { depth + 1 } else { depth.saturating_sub(1) };
    }
    names
}

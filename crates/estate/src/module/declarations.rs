//! The blocks of a module that affect providers and modules, collected from all its files with overrides applied.
//!
//! Blocks of other types are ignored, so that block types from a newer tofu cause no error.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::files::Role;
use model::excerpt;
use model::syntax::{Block, Entry};
use model::{InputError, Place};

/// `None` for a type of top-level block that is ignored.
pub(super) fn label_count(block_type: &str) -> Option<usize> {
    match block_type {
        "terraform" | "locals" | "import" => Some(0),
        "provider" | "module" | "variable" | "check" => Some(1),
        "resource" | "data" | "ephemeral" | "action" => Some(2),
        _ => None,
    }
}

/// A block, with the arguments that matter here.
pub(super) struct Declaration<'a> {
    pub(super) block_type: &'a str,
    /// The first label: a resource's type, or the name of a provider or a module.
    pub(super) name: &'a str,
    pub(super) header: &'a Entry<'a>,
    pub(super) source: Option<&'a Entry<'a>>,
    pub(super) version: Option<&'a Entry<'a>>,
    pub(super) provider: Option<&'a Entry<'a>>,
    pub(super) to: Option<&'a Entry<'a>>,
    /// All those of a `module` block. A later one replaces an earlier one.
    pub(super) arguments: Vec<&'a Entry<'a>>,
}

impl<'a> Declaration<'a> {
    fn new(block_type: &'a str, block: &Block<'a>) -> Self {
        Self {
            block_type,
            name: block.labels.first().copied().unwrap_or_default(),
            header: block.header,
            source: block.argument("source"),
            version: block.argument("version"),
            provider: block.argument("provider"),
            to: block.argument("to"),
            arguments: block.entries().filter(|_| block_type == "module").collect(),
        }
    }

    fn apply_override(&mut self, later: &Self) {
        self.source = later.source.or(self.source);
        self.version = later.version.or(self.version);
        self.provider = later.provider.or(self.provider);
        self.arguments.extend(&later.arguments);
    }
}

/// The arguments of a `variable` block that its value depends on.
#[derive(Default)]
pub(super) struct Variable<'a> {
    pub(super) default: Option<&'a Entry<'a>>,
    /// What the default is converted to, in turn. There are several if an override changes only the type.
    pub(super) types: Vec<&'a Entry<'a>>,
    pub(super) sensitive: Option<&'a Entry<'a>>,
    pub(super) ephemeral: Option<&'a Entry<'a>>,
    pub(super) nullable: Option<&'a Entry<'a>>,
}

impl<'a> Variable<'a> {
    fn apply(&mut self, block: &Block<'a>) {
        self.types.extend(block.argument("type"));
        if let Some(default) = block.argument("default") {
            self.default = Some(default);
            self.types.drain(..self.types.len().saturating_sub(1));
        }
        self.sensitive = block.argument("sensitive").or(self.sensitive);
        self.ephemeral = block.argument("ephemeral").or(self.ephemeral);
        self.nullable = block.argument("nullable").or(self.nullable);
    }
}

#[derive(Default)]
pub(super) struct Declarations<'a> {
    /// By local name.
    pub(super) required_providers: BTreeMap<&'a str, &'a Entry<'a>>,
    required_providers_place: Option<Place>,
    /// Providers, resources, imports and module calls, in the order read.
    pub(super) blocks: Vec<Declaration<'a>>,
    /// Indexes into `blocks`, by block type, labels and alias.
    identities: HashMap<(&'a str, Vec<&'a str>, Option<String>), usize>,
    pub(super) locals: HashMap<&'a str, &'a Entry<'a>>,
    pub(super) variables: HashMap<&'a str, Variable<'a>>,
    pub(super) test_providers: Vec<Declaration<'a>>,
    /// The modules of `run` blocks, each named after its block.
    pub(super) test_modules: Vec<Declaration<'a>>,
    /// tofu's `symbols` blocks, which are installed as modules are.
    pub(super) symbols: Vec<&'a Entry<'a>>,
    /// The last `backend` or `cloud` block.
    pub(super) backend: Option<&'a Entry<'a>>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Declarations<'a> {
    pub(super) fn modules(&self) -> impl Iterator<Item = &Declaration<'a>> {
        self.blocks.iter().filter(|declaration| declaration.block_type == "module")
    }

    pub(super) fn has_resource(&self, resource_type: &'a str, name: &'a str) -> bool {
        self.identities.contains_key(&("resource", vec![resource_type, name], None))
    }

    /// Adds a top-level entry. Override files must come after all ordinary ones.
    pub(super) fn add(&mut self, entry: &'a Entry<'a>, role: Role) -> Result<(), InputError> {
        let block_type = entry.name.as_ref();
        let count = match (role, block_type) {
            (Role::Test, "provider" | "run") => Some(1),
            (Role::Test, _) => None,
            (_, "required_providers") => return Err(entry.must_be("inside a `terraform` block")),
            (_, "symbols") => {
                self.symbols.push(entry);
                None
            }
            _ => label_count(block_type),
        };
        let Some(count) = count else { return Ok(()) };
        entry.blocks(count)?.iter().try_for_each(|block| self.add_block(block_type, block, role))
    }

    fn add_block(&mut self, block_type: &'a str, block: &Block<'a>, role: Role) -> Result<(), InputError> {
        match block_type {
            "terraform" => {
                block.blocks("required_providers", 0)?.iter().try_for_each(|block| self.require(block, role))?;
                self.set_backend(block);
            }
            "check" => block.blocks("data", 2)?.iter().try_for_each(|block| self.declare("data", block, role))?,
            "locals" => self.locals.extend(block.entries().map(|local| (local.name.as_ref(), local))),
            "variable" => self.variables.entry(block.labels[0]).or_default().apply(block),
            "import" => self.blocks.push(Declaration::new(block_type, block)),
            "provider" if role == Role::Test => self.test_providers.push(Declaration::new(block_type, block)),
            "run" => {
                for module in block.blocks("module", 0)? {
                    let mut call = Declaration { name: block.labels[0], ..Declaration::new("module", &module) };
                    call.arguments.splice(..0, block.blocks("variables", 0)?.iter().flat_map(Block::entries));
                    self.test_modules.push(call);
                }
            }
            _ => self.declare(block_type, block, role)?,
        }
        Ok(())
    }

    fn set_backend(&mut self, terraform: &Block<'a>) {
        let is_backend = |entry: &&'a Entry<'a>| match entry.name.as_ref() {
            // In JSON, a `backend` that is null or empty is no block.
            "backend" => !entry.blocks(1).is_ok_and(|blocks| blocks.is_empty()),
            name => name == "cloud",
        };
        self.backend = terraform.entries().filter(is_backend).last().or(self.backend);
    }

    fn require(&mut self, block: &Block<'a>, role: Role) -> Result<(), InputError> {
        if role == Role::Ordinary
            && let Some(first) = self.required_providers_place.replace(block.header.place())
        {
            return Err(block.header.error(format!(
                "a module may have only one `required_providers` block, and another is at {first}; merge the two"
            )));
        }
        let mut names = HashSet::new();
        for entry in block.entries() {
            if !names.insert(&entry.name) {
                return Err(entry.error(format!("`{}` is set twice; remove one", excerpt(&entry.name))));
            }
            // An override replaces the entire entry, so one without a `source` resets it.
            self.required_providers.insert(&entry.name, entry);
        }
        Ok(())
    }

    fn declare(&mut self, block_type: &'a str, block: &Block<'a>, role: Role) -> Result<(), InputError> {
        let declaration = Declaration::new(block_type, block);
        let alias = block.argument("alias").filter(|_| block_type == "provider");
        let alias = alias.map(|alias| alias.value.text().trim_matches('"').to_owned());
        let may_stand_alone = role == Role::Ordinary || (block_type == "provider" && alias.is_none());
        let identity = (block_type, block.labels.clone(), alias);
        match self.identities.get(&identity) {
            Some(&index) if role == Role::Override => self.blocks[index].apply_override(&declaration),
            // Keep both: a duplicate name, as in a folder of unrelated examples, should not stop the mirroring.
            Some(&index) => {
                let place = block.header.place();
                let first = self.blocks[index].header.place();
                self.warnings.push(format!(
                    "{place}: this `{block_type}` block duplicates the one at {first}, which tofu rejects; remove one"
                ));
                self.blocks.push(declaration);
            }
            None if may_stand_alone => {
                self.identities.insert(identity, self.blocks.len());
                self.blocks.push(declaration);
            }
            None => {
                return Err(block
                    .header
                    .error(format!("this override has no matching `{block_type}` block to override; remove it")));
            }
        }
        Ok(())
    }
}

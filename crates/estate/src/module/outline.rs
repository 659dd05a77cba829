//! The parts of one file that a requirement or a call can depend on, as they were written.
//!
//! This is for a file whose text is only partly known, and so is read without evaluating anything.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use model::InputError;
use model::syntax::{Block, Entry, SourceText};

use super::declarations::{Declarations, label_count};
use super::files::Role;
use super::requirements::local_name;

#[derive(Default)]
pub(crate) struct Outline {
    /// One for each provider, constraint and call. Files that have the same ones need the same.
    pub(crate) needs: BTreeSet<String>,
    /// The names of the arguments and blocks that stand where another name could add or change a need.
    pub(crate) names: Vec<String>,
    /// The locals, the variables' defaults and the arguments of calls, which other files may use, by their references.
    pub(crate) definitions: BTreeMap<String, Definition>,
}

pub(crate) struct Definition {
    /// All that its value depends on.
    pub(crate) text: String,
    /// Where the expression is in the file.
    pub(crate) span: Range<usize>,
}

impl Outline {
    pub(crate) fn read(source: &SourceText, is_override: bool) -> Result<Self, InputError> {
        let entries = source.parse()?;
        let mut declarations = Declarations::default();
        let mut outline = Self::default();
        for entry in &entries {
            declarations.add(entry, Role::Ordinary)?;
            outline.names.push(entry.name.to_string());
            let Some(count) = label_count(&entry.name) else { continue };
            for block in entry.blocks(count)? {
                outline.add_names(&entry.name, &block)?;
                if is_override {
                    outline.add_override(&entry.name, &block);
                }
            }
        }
        outline.add_needs(&declarations);
        outline.add_definitions(&declarations);
        Ok(outline)
    }

    fn add_names(&mut self, block_type: &str, block: &Block<'_>) -> Result<(), InputError> {
        let inner = match block_type {
            // A `provider` block could have a `version`, but that is deprecated, and its settings are often unknown.
            // A local that is missing here makes whatever uses it unknown.
            "provider" | "locals" => return Ok(()),
            "terraform" => block.blocks("required_providers", 0)?,
            "check" => block.blocks("data", 2)?,
            _ => Vec::new(),
        };
        let nested = inner.iter().flat_map(Block::entries);
        let members = nested.clone().filter(|_| block_type == "terraform").filter_map(|entry| entry.value.entries());
        let entries = block.entries().chain(nested).chain(members.flatten());
        self.names.extend(entries.map(|entry| entry.name.to_string()));
        Ok(())
    }

    /// What an override names decides what it changes in the other files.
    fn add_override(&mut self, block_type: &str, block: &Block<'_>) {
        if block_type != "provider" {
            self.needs.insert(format!("override {block_type} {:?}", block.labels));
        }
        if matches!(block_type, "locals" | "variable") {
            self.needs.extend(block.entries().map(|entry| format!("override {:?} {}", block.labels, entry.name)));
        }
    }

    fn add_needs(&mut self, declarations: &Declarations<'_>) {
        for (name, entry) in &declarations.required_providers {
            let arguments = match entry.value.entries() {
                Some(members) => members.iter().filter(|it| it.name != "configuration_aliases").map(written).collect(),
                None => written(entry),
            };
            self.needs.extend([format!("use {name}"), format!("require {name} {arguments}")]);
        }
        self.needs.extend(declarations.symbols.iter().map(|_| "symbols".to_owned()));
        for block in &declarations.blocks {
            let name = local_name(block);
            self.needs.extend(name.iter().map(|name| format!("use {name}")));
            let arguments = match block.block_type {
                "module" => [block.source, block.version],
                "provider" => [None, block.version],
                // An unknown part of an address may be several names, which moves the type.
                "import" => [None, block.to.filter(|_| block.provider.is_none())],
                _ => continue,
            };
            let arguments: String = arguments.into_iter().flatten().map(written).collect();
            if !arguments.is_empty() {
                self.needs.insert(format!("{} {name:?} {arguments}", block.block_type));
            }
        }
    }

    fn add_definitions(&mut self, declarations: &Declarations<'_>) {
        for block in declarations.modules() {
            for argument in block.arguments.iter().filter(|it| !["source", "version"].contains(&&*it.name)) {
                let definition = Definition { text: written(argument), span: argument.value.span() };
                self.definitions.insert(format!("module.{}.{}", block.name, argument.name), definition);
            }
        }
        for (name, local) in &declarations.locals {
            self.definitions
                .insert(format!("local.{name}"), Definition { text: written(local), span: local.value.span() });
        }
        for (name, variable) in &declarations.variables {
            let Some(default) = variable.default else { continue };
            let arguments = variable
                .types
                .iter()
                .copied()
                .chain(variable.sensitive)
                .chain(variable.ephemeral)
                .chain(variable.nullable);
            let text = arguments.chain([default]).map(written).collect();
            self.definitions.insert(format!("var.{name}"), Definition { text, span: default.value.span() });
        }
    }
}

fn written(entry: &Entry<'_>) -> String {
    format!("{} = {}\n", entry.name, entry.value.written())
}

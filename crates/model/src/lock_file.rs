//! The dependency lock file, read as strictly as tofu reads it and written as tofu writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use crate::syntax::{Block, Entry, SourceText, Syntax};
use crate::{Constraints, InputError, ParseError, Place, Program, ProviderAddress, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockEntry {
    pub version: Version,
    pub constraints: Constraints,
    /// Each with its scheme, such as `h1:` or `zh:`.
    pub hashes: BTreeSet<String>,
    /// The entry's file and line, if it was read from a file.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockFile {
    pub providers: BTreeMap<ProviderAddress, LockEntry>,
    /// The program that its first comment names.
    pub writer: Option<Program>,
}

impl LockFile {
    pub const NAME: &str = ".terraform.lock.hcl";

    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let source = SourceText::new(file, bytes, Syntax::Native)?;
        let first_line = String::from_utf8_lossy(bytes.split(|byte| *byte == b'\n').next().unwrap_or_default());
        let writer = Program::BOTH.into_iter().find(|program| first_line.contains(&format!("\"{program} init\"")));
        let mut lock = Self { writer, ..Self::default() };
        for entry in &source.parse()? {
            match entry.name.as_ref() {
                "provider" => entry.blocks(1)?.iter().try_for_each(|block| lock.add(block))?,
                // tofu reserves these for the future, and ignores them.
                "module" => {}
                _ => return Err(entry.error("a lock file can only contain `provider` blocks; remove this entry")),
            }
        }
        Ok(lock)
    }

    /// The program that it is for. `None` if nothing in it tells.
    pub fn program(&self) -> Option<Program> {
        let has = |program: Program| self.providers.keys().any(|address| *address.hostname() == program.registry());
        // A root module of tofu's often names Terraform's registry, but hardly one of Terraform's names tofu's.
        match (has(Program::Tofu), has(Program::Terraform)) {
            (true, false) => Some(Program::Tofu),
            (true, true) => self.writer.or(Some(Program::Tofu)),
            (false, true) => self.writer.or(Some(Program::Terraform)),
            (false, false) => self.writer,
        }
    }

    fn add(&mut self, block: &Block<'_>) -> Result<(), InputError> {
        let address: ProviderAddress = canonical(block.labels[0], block.header)?;
        if address.is_built_in() {
            return Err(block.header.error(format!("`{address}` is built in and cannot be locked; remove the block")));
        }
        let (mut version, mut constraints, mut hashes) = (None, Constraints::default(), BTreeSet::new());
        for entry in block.entries() {
            match entry.name.as_ref() {
                "version" => version = Some(canonical(&entry.string()?, entry)?),
                "constraints" if entry.string()?.is_empty() => {}
                "constraints" => constraints = canonical(&entry.string()?, entry)?,
                "hashes" => hashes = read_hashes(entry)?,
                _ => return Err(entry.unknown(&["version", "constraints", "hashes"])),
            }
        }
        let version = version.ok_or_else(|| block.header.error(format!("`{address}` has no `version`; add one")))?;
        let entry = LockEntry { version, constraints, hashes, place: Some(block.header.place()) };
        match self.providers.insert(address, entry).and_then(|first| first.place) {
            Some(first) => Err(block.header.error(format!("this provider is already locked at {first}; remove one"))),
            None => Ok(()),
        }
    }

    /// The file's text, byte for byte what the program's `init` writes.
    pub fn render(&self, program: Program) -> String {
        let mut lines = vec![
            format!("# This file is maintained automatically by \"{program} init\"."),
            "# Manual edits may be lost in future updates.".to_owned(),
        ];
        for (address, entry) in &self.providers {
            lines.push(format!("\nprovider \"{address}\" {{"));
            if entry.constraints.is_empty() {
                lines.push(format!("  version = \"{}\"", entry.version));
            } else {
                lines.push(format!("  version     = \"{}\"", entry.version));
                lines.push(format!("  constraints = \"{}\"", entry.constraints));
            }
            if !entry.hashes.is_empty() {
                lines.push("  hashes = [".to_owned());
                lines.extend(entry.hashes.iter().map(|hash| format!("    {},", string_literal(hash))));
                lines.push("  ]".to_owned());
            }
            lines.push("}".to_owned());
        }
        lines.join("\n") + "\n"
    }
}

/// Any text in HCL's quotes.
pub(crate) fn string_literal(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>().replace("${", "$${").replace("%{", "%%{"))
}

/// Parses text that must already be in the form that tofu prints.
fn canonical<T: FromStr<Err = ParseError> + Display>(text: &str, entry: &Entry<'_>) -> Result<T, InputError> {
    let value: T = text.parse().map_err(|error| entry.error(error))?;
    if value.to_string() == text {
        Ok(value)
    } else {
        Err(entry.error(format!("a lock file requires the full, normalised form; write `{value}`")))
    }
}

fn read_hashes(entry: &Entry<'_>) -> Result<BTreeSet<String>, InputError> {
    let hashes = entry.strings()?;
    if hashes.is_empty() {
        return Err(entry.error("`hashes` cannot be empty; remove it"));
    }
    let with_scheme = hashes.into_iter().map(|(hash, value)| match hash.find(':') {
        Some(1..) => Ok(hash),
        _ => Err(value.error("a hash must start with its scheme, such as `h1:` or `zh:`")),
    });
    with_scheme.collect()
}
